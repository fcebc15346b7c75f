"""Reading one table of measurements."""
