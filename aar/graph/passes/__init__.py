"""From a float graph to the quantised one. Traced and imported models both go through these."""
