"""The definitions that aar_train.recipes names."""

from aar_train.recipes import DEFAULT, RECIPES, Recipe

__all__ = ["DEFAULT", "RECIPES", "Recipe"]
