"""From an AnnData to the estimator's arrays, and back."""
