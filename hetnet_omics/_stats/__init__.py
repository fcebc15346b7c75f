"""Survival and clinical statistics on frames."""
