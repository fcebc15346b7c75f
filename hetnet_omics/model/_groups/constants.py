"""The constants that determine the results of the search for splits, each with its reason."""

# The test of a split.
# The default minimum size of a cluster that differs in its means. A smaller one is a few outlying samples.
MIN_MEAN_CLUSTER_SIZE = 7
# The significance level of one splitter. With four splitters, one population is split 1 time in 50.
ALPHA = 0.005
# The other searches use products of genes and regulators. Their tails resemble a cluster of up to this
# fraction of the samples.
MIN_PRODUCT_CLUSTER_FRACTION = 0.1
# A mixture of two equal normal components that are closer than this many standard deviations is unimodal.
MIN_SEPARATION = 2.0
# A search in components sharpens its own boundary, so that it reaches this separation in one population.
MIN_COMPONENT_SEPARATION = 3.0
# A boundary with a smaller separation than this misassigns one sample in 40, and is tested again.
CONFIDENT_SEPARATION = 4.0
# A refit replaces a boundary only if it keeps this fraction of its separation.
MIN_RETAINED_SEPARATION = 0.9
# The evidence that the search for mean splits finds in one population is at most this Gumbel variable,
# whatever the numbers of samples and dimensions. `benchmarks/groups.py null_evidence` measures it.
NULL_EVIDENCE_LOCATION = 2.5
NULL_EVIDENCE_SCALE = 1.5
# A cluster of outliers is far from the others too, but its members are not each other's nearest neighbours.
# More than this fraction of their nearest neighbours must lie in the cluster.
MIN_COHESION = 0.6
N_NEIGHBOURS = 5
# A mean split is applied within one side of an earlier split that holds this fraction of its smaller cluster,
MIN_NESTED_FRACTION = 0.8
# and whose samples alone still show this much evidence along the split's axis.
MIN_NESTED_EVIDENCE = 3.0
# With a given number of groups, a split in regression terms with this evidence precedes any cut along a
# gradient. Undivided groups of real tumours seldom reach it.
MIN_WEAK_EVIDENCE = 2.0
# Tumours vary along many axes, and the null model along one. That inflates the log-likelihood ratio of a
# covariance split by about this factor.
COVARIANCE_DISPERSION = 2.0
# A split must persist without its top-ranked genes, so that a few genes, such as sex genes, make no groups.
N_TOP_GENES = 8
# Among few genes, at most this fraction is removed for that check.
MAX_TOP_GENE_FRACTION = 0.125
# Memberships with at least this correlation describe the same split.
SAME_SPLIT_CORRELATION = 0.5
# Memberships with at most this correlation describe crossing splits, which can both be applied.
CROSSING_SPLIT_CORRELATION = 0.25
# Memberships with at least this correlation are one optimum of a search, reached from several starts.
SAME_OPTIMUM_CORRELATION = 0.8

# The feature space.
# The maximum number of principal components. Rare subtypes appear only in the later ones.
MAX_DIMENSIONS = 48
# Refitting a known boundary needs no rare directions, which would only add noise.
MAX_REFINEMENT_DIMENSIONS = 24
# A covariance matrix has far more parameters than a mean, so it gets fewer dimensions.
MAX_COVARIANCE_DIMENSIONS = 32
# With fewer samples than this for each dimension, leave-one-out scores are too noisy to use.
SAMPLES_PER_DIMENSION = 4.0
SAMPLES_PER_COVARIANCE_DIMENSION = 7.0
# Distances between samples weight each component by its variance to this power. At ½, the Euclidean distance,
# tumour purity would dominate them, and at 0 the last components' noise.
DISTANCE_WEIGHT_EXPONENT = 0.25
# The weight of a cis regulator beside a gene's scores. Neighbouring loci are collinear, and would dominate.
REGULATOR_WEIGHT = 0.6
# Of each mixture component's Student-t distribution, so that a few outliers do not determine a split.
DEGREES_OF_FREEDOM = 15.0
# Before a search in regression terms, components above this multiple of the Marchenko-Pastur edge are
# shrunk. Smaller ones come from the terms themselves.
FACTOR_EIGENVALUE_RATIO = 3.0
# At most this fraction of the eigenvalues counts as factors when the noise variance is estimated.
MAX_FACTOR_FRACTION = 0.25

# The optimisation.
# The starts that survive screening in the search for a mean split.
N_INIT = 12
# EM iterations for every start, and then for the starts that survive.
SCREENING_ITERATIONS = 6
REFINEMENT_ITERATIONS = 12
# A covariance split is found in half the dimensions, so few iterations are needed in all of them.
FINAL_COVARIANCE_ITERATIONS = 6
# FastICA only supplies starts, and need not converge.
ICA_ITERATIONS = 12
# Iterations that refit all boundaries between the clusters of several mean splits together.
JOINT_REFINEMENT_ITERATIONS = 3
# The largest nodes of Ward's tree are starts too.
N_WARD_STARTS = 48
# Subspace iterations for the factors that adjust cis slopes, and for the starting axes, whose spectrum is
# flat.
FACTOR_ITERATIONS = 3
START_AXIS_ITERATIONS = 6
# The principal axes of the products that give starts.
N_COVARIANCE_AXES = 6
N_TERM_AXES = 3
# Each axis gives a start with a common group and one with a rare group, of these fractions of the samples.
START_FRACTIONS = (0.4, 0.1)
# A sample's initial probability of the other cluster, so that EM can reassign it.
START_UNCERTAINTY = 0.1
# Bimodality fades in too few components and in too many, so this many ranks are tried,
N_RANKS = 6
# from this fraction of the dimensions up.
MIN_RANK_FRACTION = 0.25

# The consensus partition, for a given number of groups.
# A component is above noise from this multiple of the Marchenko-Pastur edge, which noise often passes.
MIN_SIGNAL_RATIO = 1.2
# One mixture is unstable, so mixtures in these numbers of components vote,
CONSENSUS_RANKS = (4, 8, 16)
# but in at most this many for each further one above noise, as a mixture finds a partition in noise too,
CONSENSUS_COMPONENTS_PER_SIGNAL = 2
# each with the better half of several random starts.
N_CONSENSUS_STARTS = 16
N_CONSENSUS_VOTES = 8
CONSENSUS_KMEANS_ITERATIONS = 4
CONSENSUS_EM_ITERATIONS = 20
# The likelihood alone prefers a tight cluster of a few samples to a division of the whole cohort.
# So merges also maximise the entropy of the labels, with this weight.
MERGE_ENTROPY_WEIGHT = 0.5

# The stable partition.
N_RESAMPLES = 10
RESAMPLE_FRACTION = 0.8
# A group recurs if its mean Jaccard index with its best match in the resamples is at least this.
MIN_REPRODUCIBILITY = 0.75

# The description of a split.
N_REPORTED_GENES = 6
# A regulator is reported if its correlation with the split exceeds this,
MIN_REGULATOR_CORRELATION = 0.5
# and this fraction of the largest such correlation.
MIN_RELATIVE_REGULATOR_CORRELATION = 0.9
