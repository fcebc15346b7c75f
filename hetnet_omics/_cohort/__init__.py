"""What every function needs to know of a cohort: its patients, groups, genes, regulators and covariates."""
