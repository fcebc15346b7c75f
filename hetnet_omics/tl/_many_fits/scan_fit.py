"""One gene set's fit within a scan, and its file in a checkpoint."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from importlib.metadata import version
from itertools import chain, combinations
from pathlib import Path

import numpy as np
import pandas as pd

from ... import model
from ..._atomic import replace_atomically
from .._fitting.batches import find_confounder

FDR = 0.05


@dataclass(frozen=True, kw_only=True)
class SetFit:
    """What a scan keeps of a fit, or of a comparison of known groups."""

    evidence: float
    pvalue: float = np.nan
    kind: str = ""  # of the strongest split
    confounder: str = ""  # the batch columns that coincide with a split
    converged: bool = True
    n_pairs: int = 0  # that differ between known groups
    codes: list[int]  # each sample's group, or -1 if it was not searched; empty for known groups

    def write(self, path: Path) -> None:
        """Save it atomically."""
        with replace_atomically(path) as temporary:
            temporary.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> SetFit | None:
        """The saved fit, or ``None`` if it has to be fitted again."""
        try:
            return cls(**json.loads(path.read_text()))
        except FileNotFoundError, ValueError, TypeError:
            return None


def fit_set(
    data: model.Dataset, options: model.Options, seed: int, batches: Mapping[str, np.ndarray]
) -> SetFit:
    """Find the groups and, unless there is one, fit the mixture, on one core. A scan tests no edges."""
    grouping = model.find_groups(data, options, rng=seed, n_jobs=1)
    if options.resolved_method == "splits" and len(grouping.memberships) == 1:
        return _summarise_splits(grouping.splits, np.zeros(len(data.expression), dtype=int), batches)
    result = model.fit_mixture(data, grouping, options, with_path=False, n_jobs=1)
    if options.resolved_method == "fusion":
        path = pd.DataFrame(result.path).set_index("n_groups")
        gain = path["criterion"][1] - path["criterion"][path["selected"]].item()
        fit = SetFit(evidence=float(gain / (2 * data.expression.size)), codes=result.labels.tolist())
    else:
        fit = _summarise_splits(result.splits, result.labels, batches)
    return replace(fit, converged=bool(result.converged))


def search_set(
    data: model.Dataset, options: model.Options, seed: int, batches: Mapping[str, np.ndarray]
) -> SetFit:
    """The evidence of :func:`fit_set` without fitting the mixture, where the method allows that."""
    if options.resolved_method == "fusion":
        return fit_set(data, options, seed, batches)
    grouping = model.find_groups(data, options, rng=seed, n_jobs=1)
    codes = np.full(len(data.expression), -1)
    codes[grouping.samples] = grouping.labels
    return _summarise_splits(grouping.splits, codes, batches)


def _summarise_splits(
    splits: Sequence[model.SplitRecord], codes: np.ndarray, batches: Mapping[str, np.ndarray]
) -> SetFit:
    """The evidence of the used splits that coincide with none of ``batches``."""
    used = [split for split in splits if split.used]
    confounders = [find_confounder(batches, codes, split.side_a, split.side_b) for split in used]
    confounder = ", ".join(sorted(set(confounders) - {""}))
    fit = SetFit(evidence=0.0, pvalue=1.0, confounder=confounder, codes=codes.tolist())
    if not (distinct := [split for split, name in zip(used, confounders, strict=True) if not name]):
        return fit
    gains = np.array([split.evidence - split.twin_evidence for split in distinct])
    first = max(distinct, key=lambda split: len(split.side_a) + len(split.side_b))
    return replace(
        fit, evidence=float(gains.sum()), pvalue=float(first.pvalue), kind=str(distinct[gains.argmax()].kind)
    )


def compare_set(data: model.Dataset) -> SetFit:
    """Test differential co-expression between each two of ``data.known_groups``."""
    codes = np.asarray(data.known_groups)
    design = model.coexpression.Design.from_groups(codes, list(combinations(range(codes.max() + 1), 2)))
    with model.numerics.limit_blas_threads():
        estimates = model.coexpression.estimate_strata(data, design)
        tests = model.coexpression.compute_comparison_tests(estimates, FDR)
    return SetFit(
        evidence=max(float(np.mean([test.excess_chi_square for test in tests])), 0.0),
        pvalue=min(test.qvalue for test in tests),
        kind="network",
        n_pairs=sum(int(np.sum(test.levels["pairs"].qvalues <= FDR)) for test in tests),
        codes=[],
    )


def compute_checkpoint_name(data: model.Dataset, settings: str) -> str:
    """A file name that changes with anything that the fit depends on."""
    names = [field.name for field in fields(SetFit)]
    digest = hashlib.sha256(repr((version("hetnet-omics"), names, settings)).encode())
    for values in chain.from_iterable(vars(part).values() for part in (data, *data.other_genes)):
        if isinstance(values, np.ndarray):
            digest.update(repr(values.shape).encode() + values.tobytes())
    return f"{digest.hexdigest()[:32]}.json"
