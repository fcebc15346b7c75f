"""Time the whole of `hetnet-omics run`, its report and each network figure, on one cohort.

    python benchmarks/report.py STUDY [other arguments of hetnet-omics run]

The run is a fresh process, imports included, and its CPU time includes its workers'. The report is timed
as in a run, where resampling has started the workers. A figure's time is the best of three for drawing it and
saving a PNG, beside networkx's own drawing of the same networks.
"""

import io
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import networkx as nx

import hetnet_omics as ho
from hetnet_omics import _memo


def draw_with_networkx(adata):
    groups = adata.obs["hetcggm"].cat.categories
    positions = nx.spring_layout(ho.get.graph(adata), seed=0)
    figure, axes = plt.subplots(1, len(groups), figsize=(3 * len(groups), 3), squeeze=False)
    for group, ax in zip(groups, axes.flat, strict=True):
        nx.draw_networkx(ho.get.graph(adata, group), positions, ax=ax, node_size=20, font_size=5)
    return figure


def time_drawing(draw):
    _memo.results.clear()
    start = time.process_time()
    draw().figure.savefig(io.BytesIO(), format="png", dpi=150)
    plt.close("all")
    return time.process_time() - start


def time_report(adata, directory):
    ho.tl.stability(adata.copy(), n_resamples=2)
    start = time.perf_counter()
    ho.report.write(adata, directory)
    return time.perf_counter() - start


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as directory:
        command = [Path(sys.executable).with_name("hetnet-omics"), "run", *sys.argv[1:], "--out", directory]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        wall = time.perf_counter() - start
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        adata = anndata.read_h5ad(Path(directory) / "cohort.h5ad")
        report = time_report(adata, Path(directory) / "again")
        size = (Path(directory) / "report.html").stat().st_size
    print(f"{adata.n_obs} samples, {adata.n_vars} genes, {adata.obs['hetcggm'].nunique()} groups")
    print(f"{'hetnet-omics run':20}{wall:6.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s")
    print(f"{'report.write':20}{report:6.1f} s, with a page of {size / 1e6:.1f} MB")
    names = ["network", "difference_network", "hubs", "genome", "coefficients", "heatmap", "summary"]
    figures = {"networkx": draw_with_networkx, **{f"pl.{name}": getattr(ho.pl, name) for name in names}}
    for name, draw in figures.items():
        print(f"{name:20}{min(time_drawing(partial(draw, adata)) for _ in range(3)):6.2f} CPU s")


if __name__ == "__main__":
    main()
