"""Where human genes lie: chromosomes, positions and cytogenetic bands. Positions count from 1."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from .. import _registry
from .names import GeneNames, load_gene_names

GENOMES = ("hg19", "hg38")
CHROMOSOMES = (*map(str, range(1, 23)), "X", "Y")
ARM_PATTERN = re.compile(rf"({'|'.join(CHROMOSOMES)})[pq]")


def parse_genome_name(name: str) -> str:
    """``"hg19"`` or ``"hg38"``, from either of a build's names."""
    spelled = str(name).strip().lower()
    spelled = {"grch37": "hg19", "grch38": "hg38"}.get(spelled, spelled)
    if spelled not in GENOMES:
        raise ValueError(f'genome must be "hg19" or "hg38", not {name!r}. Lift other builds over first.')
    return spelled


def load_bands(genome: str = "hg38") -> pd.DataFrame:
    """The bands in genome order: ``chromosome``, ``start``, ``end``, ``band`` (``17q12``) and ``stain``."""
    table = _load_table("bands", parse_genome_name(genome))
    return table.assign(band=table["chromosome"].astype(object) + table["band"])


def load_chromosomes(genome: str = "hg38") -> pd.DataFrame:
    """The ``length`` and the ``centromere`` of each chromosome, in order."""
    table = load_bands(genome)
    parts = {"length": table, "centromere": table[table["band"].str.contains("p")]}
    ends = {name: part.groupby("chromosome", observed=True)["end"].max() for name, part in parts.items()}
    return pd.DataFrame(ends).set_axis(pd.Index(CHROMOSOMES, name="chromosome"))


def get_gene_positions(genes: Iterable[object], genome: str = "hg38") -> pd.DataFrame:
    """``chromosome``, ``start``, ``end`` and ``band`` of genes named in any way, in the order given.

    ``chromosome`` is an ordered categorical. An unknown or mitochondrial gene has a row of missing values.
    An arm such as ``3p`` has a position too, with its name as its band.
    """
    labels = [str(gene) for gene in genes]
    ids = [label if ARM_PATTERN.fullmatch(label) else load_gene_names().resolve(label) for label in labels]
    return (
        _load_gene_positions(parse_genome_name(genome)).reindex(ids).set_axis(pd.Index(labels, dtype=object))
    )


def is_on_sex_chromosome(genes: Iterable[object]) -> np.ndarray:
    """Which genes lie on X or Y. Every fit asks, so this reads a short list in place of the whole tables."""
    names, ids = _load_sex_chromosome_genes()
    return np.array([names.get_entrez_id(str(gene)) in ids for gene in genes], dtype=bool)


def format_region_names(lists: Iterable[Iterable[object]], genome: str = "hg38") -> list[str]:
    """The bands that each list of genes spans, as ``17q12`` or ``8p12-q24.21, 17q12``. Blank if unknown."""
    lists = [list(map(str, genes)) for genes in lists]
    positions = get_gene_positions(dict.fromkeys(chain.from_iterable(lists)), genome).dropna()
    order = zip(
        positions["chromosome"].cat.codes,
        positions["start"] + positions["end"],
        positions["band"],
        strict=True,
    )
    loci = dict(zip(positions.index, order, strict=True))

    def format_spans(genes: Iterable[object]) -> Iterator[str]:
        for code, run in groupby(sorted(loci[gene] for gene in genes if gene in loci), itemgetter(0)):
            first, *others = dict.fromkeys(band for *_, band in run)
            yield f"{first}-{others[-1].removeprefix(CHROMOSOMES[code])}" if others else first

    return [", ".join(format_spans(genes)) for genes in lists]


def format_region_name(genes: Iterable[object], genome: str = "hg38") -> str:
    """:func:`region_names` for one list."""
    return format_region_names([genes], genome)[0]


@cache
def _load_sex_chromosome_genes() -> tuple[GeneNames, set[str]]:
    """The names of the genes on X and Y, and their Entrez ids."""
    lines = _get_table_path("sex_chromosomes").read_text(encoding="utf-8").splitlines()
    owners = {name: entrez for entrez, *names in (line.split("\t") for line in lines) for name in names}
    return GeneNames({}, owners, {}), set(owners.values())


@cache
def _load_gene_positions(genome: str) -> pd.DataFrame:
    """By Entrez id, with the band of each gene's midpoint, and the arms by name."""
    table = _load_table("genes", genome)
    table = table.assign(middle=(table["start"] + table["end"]) // 2).sort_values("middle")
    starts = load_bands(genome).rename(columns={"start": "middle"}).sort_values("middle")
    table = pd.merge_asof(table, starts[["chromosome", "middle", "band"]], on="middle", by="chromosome")
    bands = load_bands(genome)
    arms = bands.groupby(bands["band"].str.extract(r"^(\w+?[pq])", expand=False)).agg(
        {"chromosome": "first", "start": "min", "end": "max"}
    )
    table = pd.concat([table.set_index("entrez_id").drop(columns="middle"), arms.assign(band=arms.index)])
    return table.astype({"start": float, "end": float})


@cache
def _load_table(kind: str, genome: str) -> pd.DataFrame:
    types = {"entrez_id": object, "chromosome": pd.CategoricalDtype(CHROMOSOMES, ordered=True)}
    table = pd.read_csv(_get_table_path(kind), sep="\t", dtype=types, index_col="genome").loc[genome]
    return table.sort_values(["chromosome", "start"], ignore_index=True)


def _get_table_path(kind: str) -> Path:
    return (
        _registry.REGISTRY_DIRECTORY
        / "gene_positions"
        / _registry.load_entries("gene_positions")["human"][kind]
    )
