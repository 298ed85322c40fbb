"""What aar-data does with a dataset: describe, survey, draw, convert, simulate and download."""
