"""The constants that control differential co-expression, each with its reason."""

# Below this many samples the t approximation of Fisher's z has not been checked.
MIN_STRATUM_SIZE = 10

# A trend is fitted across quantile strata. Five keep 90% of the variance of a normal variable.
MAX_TREND_STRATA = 5

# A smaller cohort gets fewer strata, of at least this size, since each costs four degrees of freedom.
TREND_STRATUM_SIZE = 25

# Samples are weighted as in a multivariate t distribution with these degrees of freedom, the usual choice for
# a robust fit. It matters only with few genes.
TAIL_DEGREES_OF_FREEDOM = 4

# The ridge on the correlations from which a sample's distance is measured: their mean eigenvalue. With more
# genes than samples, it is the mean of the eigenvalues that are not zero.
DISTANCE_RIDGE = 1.0

# A gene joins a module from this absolute loading, the usual threshold in factor analysis.
MIN_LOADING = 0.3

# Two genes are a pair, and are tested as one.
MIN_MODULE_SIZE = 3

# Bounds the number of tests between modules at 465.
MAX_MODULES = 30

# A stratum's sandwich variance is shrunk to that of all strata, with the weight of this many samples.
# Fourth moments from fewer are noisier than the differences between strata.
VARIANCE_PRIOR_SIZE = 100

# Keeps the Fisher transform of a repeated gene finite in single precision.
MAX_CORRELATION = 0.9999

# The largest difference of two strata's variances that is put down to selection, in units of the squared
# difference of their means. An exponential variable approaches 1 at an extreme threshold. A normal one stays
# below 0.15.
MAX_SELECTION_VARIANCE = 1.0

# The fraction of the pairs' alpha that is spread evenly, so that an isolated pair keeps most of its power.
UNWEIGHTED_FRACTION = 0.5

# The rest goes to pairs in proportion to this power of their genes' other evidence. A lower power lists more
# pairs at the same false discovery rate, but the added ones are too weak to replicate in a cohort of the
# same size. This one was chosen on random halves of three cancers.
WEIGHT_EXPONENT = 6

# Only pairs with at most this p-value, or the requested FDR, are kept in memory and can gain weight.
SCREENING_ALPHA = 0.05
