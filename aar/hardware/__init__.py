"""Cores, boards and sensors, as data."""
