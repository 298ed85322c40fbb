"""The definitions that aar_train.recipes names."""
