"""Parsing many records at once with NumPy, one column per key."""
