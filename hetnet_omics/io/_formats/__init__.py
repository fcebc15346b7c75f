"""Formats that are more than a matrix, each read by its own marks."""
