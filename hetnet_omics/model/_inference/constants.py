"""The constants that steer the tests, each with its reason."""

# Residuals are clipped at this many standard deviations. It costs normal data next to nothing, and bounds
# what one sample can add to a statistic.
CLIP = 3.0

# All other genes enter a gene's regression with this ridge, twice the mean eigenvalue of their correlations.
# It removes what many genes share and costs few degrees of freedom. Without it, the choice among a module's
# nearly equal members would turn on single samples.
RIDGE = 2.0

# A gene is adjusted for at most one predictor for this many samples of a group. A pair, with two genes'
# predictors, then keeps two thirds of its degrees of freedom.
SAMPLES_PER_PREDICTOR = 6.0

# Nor for more than this many, since a pair's cost grows with the cube. Few real genes have so many.
MAX_PREDICTORS = 40

# A regulator belongs to a region that is already in a gene's model if that explains this fraction of its
# variance. Two such loci in one model would hide each other's slope.
SAME_REGION_R_SQUARED = 0.5

# The number of terms in the response to a regulator that two groups share when their slopes are compared.
# Four fit any response to GISTIC calls exactly. Log ratios need two more to follow a threshold.
RESPONSE_TERMS = 6

# When slopes are compared, the noise may depend on a regulator through these intervals of its z-score. They
# widen towards the tails, so that each holds several of the few amplified tumours.
LEVEL_EDGES = (-4.0, -2.0, -1.0, 1.0, 2.0, 4.0)

# A group with fewer samples takes no part in selecting predictors, and only its means are compared. Its other
# comparisons would have next to no power, and would take the level from those of the larger groups.
MIN_COMPARED_SAMPLES = 15

# The fraction of a test's level that goes to its most different single entry. The rest goes to many small
# differences, which is how tumours mostly differ.
MIN_PVALUE_WEIGHT = 0.1

# Other evidence supports an entry if it would list it at this false discovery rate. Support only moves
# weight, so a false one costs power and never validity, and the rate can be generous.
SUPPORT_FDR = 0.2

# The fraction of a group's level that goes to what the other groups support. With what is left, an edge of
# its own needs a fifth of a standard error more.
SUPPORTED_WEIGHT = 0.6

# The level of the intervals, of the choice of regulators and neighbours, and of the detectable differences.
ALPHA = 0.05

# The power at which a difference counts as detectable.
POWER = 0.8

# A fit without components of other genes takes them from its own genes, if it has this many. Components of
# fewer genes than half of this would be single genes and pairs, not broad programmes.
MIN_CROSS_FITTED_GENES = 40
