"""Fits what follows a head: the smoother, the guard against unfamiliar input, and confidence."""
