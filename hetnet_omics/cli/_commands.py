"""The commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import hetnet_omics as ho

from .._garbage import tune_garbage_collector
from ._errors import CommandGroup
from ._options import (
    DIRECTORY,
    FILE,
    MODEL_HELP,
    MUTATIONS,
    STUDY_HELP,
    build_fit_settings,
    fit_options,
    run_options,
    study_options,
)
from ._study import load_study, read_cohort

if TYPE_CHECKING:
    from anndata import AnnData

# Imported by the workers while the main process reads and fits, which leaves most cores idle.
_PRELOADED = ("hetnet_omics.tl:stability", "hetnet_omics.pl:summary")


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="hetnet-omics")
@click.option("--debug", is_flag=True, help="Show where an error arose.")
def main(debug: bool) -> None:
    """Find patient subgroups that differ in their gene networks and in how expression is regulated."""
    tune_garbage_collector()


def _parse_group_count(text: str) -> int | str:
    if text.lower() == "stable":
        return "stable"
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is neither a whole number of at least 1 nor 'stable'.")
    return int(text)


@main.command(epilog=STUDY_HELP)
@click.option("--out", type=DIRECTORY, required=True, help="The directory for the results.")
@click.option("--pathway", multiple=True, help="A KEGG id or name, a set's name, or genes. Can be repeated.")
@click.option("--gene-sets", help="Where to look --pathway up: hallmark, or a GMT file. KEGG by default.")
@click.option("--top-genes", type=click.IntRange(2), help="Keep this many of the most informative genes.")
@click.option(
    "--network-genes",
    "n_network_genes",
    type=click.IntRange(2),
    help="Put this many in the networks. The others still inform groups and factors.",
)
@click.option(
    "--groups",
    "n_groups",
    type=_parse_group_count,
    metavar="N|stable",
    help="Fit this many groups, or the finest that recur.",
)
@click.option("--known-groups", help="Take the groups from this column.")
@click.option("--resamples", type=click.IntRange(0), default=30, help="Refits that measure stability.")
@click.option("--subtype", help="The column to compare the groups with. By default one named like a subtype.")
@click.option("--adjust", multiple=True, help="Add this column to the Cox model. Can be repeated.")
@click.option("--enrich", help="Test the hubs for these gene sets: kegg, hallmark, or a GMT file.")
@click.option("--variable", "variables", multiple=True, help="Show this column's levels. Can be repeated.")
@click.option("--title", help="The report's title.")
@study_options
@fit_options
@run_options
def run(
    *,
    out: Path,
    pathway: tuple[str, ...],
    gene_sets: str | None,
    top_genes: int | None,
    resamples: int,
    subtype: str | None,
    adjust: tuple[str, ...],
    enrich: str | None,
    variables: tuple[str, ...],
    title: str | None,
    **options: Any,
) -> None:
    """Fit a cohort, and write its report, tables, figures and networks."""
    from .._workers import preload_workers

    with preload_workers(options["n_jobs"], _PRELOADED):
        from .._cohort.groups import read_column, read_groups

        # All arguments are validated before the fit.
        ho.report.check_destination(out.expanduser(), source=Path(options["study"]))
        if gene_sets is not None and not pathway:
            raise click.UsageError("--gene-sets says where to look --pathway up. Name a set with --pathway.")
        enrichment_sets = None if enrich is None else ho.datasets.gene_sets(enrich)
        adata, options = load_study(with_mutations=MUTATIONS in options["regulators"], **options)
        if subtype is not None:
            read_groups(adata, subtype)
        for column in (*adjust, *variables):
            read_column(adata, column)
        if pathway:
            ho.pp.subset_pathway(adata, pathway[0] if len(pathway) == 1 else pathway, gene_sets=gene_sets)
        if top_genes is not None:
            ho.pp.filter_genes(adata, layer=options["layer"], n_top_genes=top_genes)

        ho.tl.hetcggm(adata, **build_fit_settings(adata, **options))
    if resamples:
        running = {name: options[name] for name in ("n_jobs", "rng")}
        ho.tl.stability(adata, n_resamples=resamples, choose_n_groups=options["n_groups"] is None, **running)
    shown: dict[str, Any] = {"subtype": subtype, "adjust": adjust, "variables": variables, "title": title}
    click.echo(ho.report.write(adata, out, gene_sets=enrichment_sets, n_jobs=options["n_jobs"], **shown))


@main.command()
@click.option("--out", type=DIRECTORY, default="demo-output", help="The directory for the results.")
def demo(out: Path) -> None:
    """Fit and report a simulated cohort, with no download."""
    from .._workers import preload_workers

    with preload_workers(-1, _PRELOADED):
        ho.report.check_destination(out)
        adata = ho.datasets.demo()
        ho.tl.hetcggm(adata)
    ho.tl.stability(adata, n_resamples=20)
    click.echo(ho.report.write(adata, out, adjust=["AGE", "STAGE"]))


@main.command(epilog=f"{MODEL_HELP} {STUDY_HELP}")
@click.argument("model", type=FILE)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="A new file: a table (.tsv, .csv, .xlsx), or the whole cohort (.h5ad).",
)
@click.option("--overwrite", is_flag=True, help="Replace --out if it exists.")
@click.option("--rescale", is_flag=True, help="Match a cohort from another platform to the model's scale.")
@click.option("--same-mix", is_flag=True, help="In rescaling, assume the reference's mix of groups.")
@click.option("--check-scale/--no-check-scale", default=True, help="Reject samples on another scale.")
@click.option("--keep-normal", is_flag=True, default=None, help="Assign normal tissue too.")
@click.option("--key", help="Which fit to use, if MODEL holds several.")
@study_options
def predict(*, model: Path, out: Path, overwrite: bool, **options: Any) -> None:
    """Assign new samples to the groups of a saved fit."""
    from .._schema.keys import DEFAULT_KEY
    from .._text.spreadsheet import TABLE_SUFFIXES, write_table

    out = out.expanduser()
    if out.suffix.lower() not in (*TABLE_SUFFIXES, ".h5ad"):
        raise click.UsageError(f"--out must end in {', '.join(TABLE_SUFFIXES)} or .h5ad, unlike {out}.")
    if out.exists() and not overwrite:
        raise click.UsageError(f"{out} exists. Choose another name, or add --overwrite.")
    reference = ho.io.read_model(model)
    adata, options = load_study(with_mutations=_uses_mutations(reference), **options)
    ho.tl.predict(adata, reference, key_added=DEFAULT_KEY, **options)
    if out.suffix.lower() == ".h5ad":
        ho.io.write(adata, out)
    else:
        write_table(ho.report.sample_table(adata, DEFAULT_KEY), out)
    click.echo(out)


@main.command(
    epilog="REFERENCE is the cohort.h5ad of a run, or its model.h5ad, which lacks the survival to compare "
    f"with. {STUDY_HELP}"
)
@click.argument("reference", type=FILE)
@click.option("--out", type=DIRECTORY, required=True, help="The directory for the results.")
@click.option("--adjust", multiple=True, help="Add this column to the Cox models. Can be repeated.")
@click.option("--rescale/--no-rescale", default=True, help="Match each gene to the reference's scale.")
@click.option("--same-mix", is_flag=True, help="In rescaling, assume the reference's mix of groups.")
@click.option("--check-counts/--no-check-counts", default=True, help="Refuse unlogged expression.")
@click.option("--key", help="Which fit to use, if REFERENCE holds several.")
@click.option("--title", help="The report's title.")
@study_options
@run_options
def replicate(*, reference: Path, out: Path, title: str | None, **options: Any) -> None:
    """Test a fit's groups, edges, slopes, differences and hazard ratios in an independent cohort."""
    from .._atomic import check_output_directory

    out = out.expanduser()
    check_output_directory(out, ["replication.html"], "replication")
    fitted = read_cohort(reference)
    adata, options = load_study(with_mutations=_uses_mutations(fitted), **options)
    result = ho.tl.replicate(adata, fitted, **options)
    click.echo(result, err=True)
    click.echo(ho.report.write_replication(result, out, title=title))


@main.command(epilog=STUDY_HELP)
@click.option(
    "--out", type=DIRECTORY, required=True, help="The directory for the results and the checkpoint."
)
@click.option("--gene-sets", default="kegg", help="The collection: kegg, hallmark, or a GMT file.")
@click.option("--known-groups", help="Rank the sets by how co-expression differs between these groups.")
@click.option("--random-sets", "n_random", type=click.IntRange(0), help="How many of each size to fit.")
@click.option("--subtype", "reference", help="The column to compare each set's groups with.")
@click.option("--endpoint", help="The survival endpoint to test, such as RFS. By default the first.")
@click.option("--min-genes", type=click.IntRange(2), help="Skip sets with fewer usable genes.")
@click.option("--max-genes", type=click.IntRange(2), help="Skip sets with more usable genes.")
@study_options
@fit_options
@run_options
def scan(*, out: Path, **options: Any) -> None:
    """Fit every gene set of a collection, and rank the sets. Run it again to resume."""
    out = out.expanduser()
    ho.report.check_scan_destination(out)
    adata, options = load_study(with_mutations=MUTATIONS in options["regulators"], **options)
    table = ho.tl.scan_pathways(adata, checkpoint=out / "checkpoint", **build_fit_settings(adata, **options))
    click.echo(ho.report.write_scan(table, out))


def _uses_mutations(reference: AnnData) -> bool:
    from .._schema.fit import has_fit, read_fit

    fits = [read_fit(reference, key) for key in reference.uns if has_fit(reference, key)]
    return any(MUTATIONS in set(fit.regulators.get("source", ())) for fit in fits)
