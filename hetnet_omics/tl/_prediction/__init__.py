"""Applying a fit to another cohort."""
