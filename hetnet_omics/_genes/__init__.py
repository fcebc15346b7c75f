"""Genes' names, coordinates and sets."""
