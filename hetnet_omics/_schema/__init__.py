"""The stored form of results. No other package knows the layout of ``.uns``."""
