"""Resampling and scans, which run many fits."""
