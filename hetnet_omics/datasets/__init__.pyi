from ._cohorts import cbioportal as cbioportal
from ._cohorts import cohorts as cohorts
from ._cohorts import metabric as metabric
from ._cohorts import tcga_brca as tcga_brca
from ._cohorts import tcga_lgg as tcga_lgg
from ._demo import demo as demo
from ._gene_sets import gene_sets as gene_sets
from ._simulate import simulate as simulate
