"""Testing the findings of a fit in an independent cohort."""
