"""Aligning matrices by the names of their genes and samples."""
