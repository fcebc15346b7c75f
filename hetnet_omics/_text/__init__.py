"""Cells and tables as text, read and written."""
