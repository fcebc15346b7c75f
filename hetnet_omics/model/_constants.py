"""The constants that control a fit's results, each with its reason."""

# Costs, in units of −2 log-likelihood, beyond that of saying which entries were selected.
# An edge, cis slope or departure: a little above AIC's 2, since a selected estimate is too large.
ENTRY_COST = 2.5
# A slope on another locus. Nearly all are zero, and collinear loci give each false one many chances.
TRANS_COST = 7.5
# A departure to exactly zero estimates nothing, and has this fraction of the departures' λ.
ZERO_DEPARTURE_FRACTION = 0.75
# Where thresholds are not the criterion's own (the lasso, raw units), each λ moves by this factor.
LAMBDA_STEP = 0.8

# EM stops when an iteration gains less log-likelihood than this for each parameter. A step of z standard
# errors gains z² / 2, so the parameters then move by about a fifth of a standard error.
CONVERGED_GAIN = 0.025
# The fusion path's search stops at this gain of all parameters together: a faint split gains slowly at first.
SEARCH_CONVERGED_GAIN = 0.2
# The fusion path's search tells a good start from a bad one after this many iterations.
SCREENING_ITERATIONS = 4
# The iterations that it gives to a good start, and to a merge of two groups, which starts near its optimum.
EXPLORATION_ITERATIONS = 20
MERGE_ITERATIONS = 2
# A row of the descriptive fusion path starts from the row above, and no result depends on it.
PATH_ITERATIONS = 1
# While a fit to fixed groups is tuned, all trans slopes are screened once in this many iterations.
SCREENING_INTERVAL = 2
# EM iterations with free memberships after the splits. Longer runs drift away from the tested boundaries.
FREE_EM_ITERATIONS = 3
# The search's memberships below this are set to zero. Each one that is kept costs as much as a whole sample.
MIN_MEMBERSHIP = 0.01

# Bounds, without which the objective has no maximum.
# A group has enough samples for a variance, and is more than a cohort's outliers.
MIN_GROUP_SIZE = 15
MIN_GROUP_FRACTION = 0.02
# The range of the floor on a gene's conditional variance, as a fraction of its variance. The lower end is met
# by copies of a gene alone, and the upper by genes at a detection limit.
VARIANCE_FLOORS = 1e-3, 0.1
# The smallest integer at which Student-t noise has a variance.
MIN_DEGREES_OF_FREEDOM = 3.0

# Another rule of assignment gives other groups, not just other boundaries, if it moves more of the samples.
MAX_REASSIGNED_FRACTION = 0.1
# Assignment ignores a shift common to a sample's genes, unless that is expected to misassign this fraction of
# the samples more. In tumours, whose depth varies anyway, it costs up to half as much on 12 to 50 genes.
MAX_ADDED_ERROR_RATE = 0.02
