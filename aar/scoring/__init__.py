"""Measures of predictions against labels. Training, export, deployment and evaluation all use these."""
