"""Regulators that are flat, sparse or repeated, and cohorts with far more genes than samples."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from hetnet_omics.datasets import simulate
from hetnet_omics.model import Dataset, Options, posterior, run_stages
from hetnet_omics.model._mixture import problem as problems
from hetnet_omics.model._mixture.em import refit_estimate
from hetnet_omics.model._mixture.tuning.groups import fit_fixed_memberships

P = 30
PAPER = {"noise": "gaussian", "backbone": False}


def simulate_cohort(seed, p=P, sizes=(100, 80)):
    """Two groups with a chain of p − 1 edges each, no slopes, and means far apart."""
    adata = simulate("S1", n_genes=p, group_sizes=sizes, rng=seed)
    truth = adata.obs["true_group"].cat.codes.to_numpy().astype(int)
    slopes = np.einsum("ijm,im->ij", adata.uns["truth"]["coefficients"][truth], adata.layers["cna"])
    return adata.X - slopes + np.outer(truth, np.resize([1.5, -1.5], p)), truth


def make_degenerate_column(rng, truth):
    """Calls of which each column is spoilt in one way, with some samples flat throughout."""
    n = len(truth)
    x = rng.integers(-2, 3, (n, P)).astype(float)
    for column in x.T:
        column[:] = [
            np.full(n, rng.choice([0, 0.1, 2])),
            2.0 * (rng.permutation(n) < rng.integers(1, 4)),
            column * (truth == rng.integers(2)),
            truth,
            x[:, 0] * rng.choice([1, -1, 1e-8]),
            column * (rng.random(n) < 0.05),
        ][rng.integers(6)]
    return x * (rng.random((n, 1)) > rng.choice([0, 0.5]))


@pytest.mark.filterwarnings("ignore:EM stopped before converging because a group would fall below")
@pytest.mark.parametrize("seed", range(16))
def test_degenerate_regulators_give_a_sparse_and_finite_fit(seed):
    rng = np.random.default_rng(seed)
    y, truth = simulate_cohort(seed)
    options, known = [({}, None), ({}, truth), ({"n_factors": 0, "n_groups": 2}, None), (PAPER, None)][
        seed % 4
    ]
    options = Options(max_groups=3, search_rounds=seed // 8, **options)
    result = run_stages(
        Dataset.from_arrays(y, make_degenerate_column(rng, truth), own_gene=np.arange(P), known_groups=known),
        options,
        with_tests=False,
    )
    mixture = result.mixture
    assert np.isfinite(result.posterior.log_density).all()
    assert np.linalg.eigvalsh(mixture.precisions).min() > 0
    assert np.count_nonzero(np.triu(mixture.precisions, 1), axis=(1, 2)).max() < 2 * P
    assert np.count_nonzero(mixture.coefficients, axis=(1, 2)).max() < 2 * P


def test_a_carrier_that_joins_a_group_gets_no_free_slopes():
    y, truth = simulate_cohort(0)
    altered_samples = np.flatnonzero(truth == 1)[:6]
    y[altered_samples] -= np.resize([1.5, -1.5], P)
    x = np.eye(len(y))[:, altered_samples]
    problem, _ = problems.prepare_problem(Dataset.from_arrays(y, x), Options(tol=1e-07))
    start = fit_fixed_memberships(problem, np.eye(2)[:, truth])
    truth[altered_samples] = 0
    moved = refit_estimate(problem, start, memberships=np.eye(2)[:, truth]).parameters
    assert np.count_nonzero(moved.coefficients.to_dense()[0, :, :-1]) < P
    assert np.count_nonzero(np.triu(moved.precisions.to_dense()[0], 1)) < 2 * P


def test_heavy_tails_and_factors_do_not_collapse_onto_a_few_samples():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(30, 7)) @ rng.normal(size=(7, 300)) + rng.normal(size=(30, 300))
    y *= np.sqrt(5 / rng.chisquare(5, (30, 1)))
    result = run_stages(
        Dataset.from_arrays(y, y[:, :0], known_groups=np.zeros(30, int)), Options(tol=1e-06), with_tests=False
    )
    assert result.path["n_factors"].item() > 3
    assert result.path["n_edges"].item() < 300


def test_single_precision_and_many_tiles_give_the_fit_of_double_precision(monkeypatch):
    y, truth = simulate_cohort(0, p=300, sizes=(200, 150))
    rng = np.random.default_rng(0)
    x = rng.normal(size=y.shape)
    y += 0.5 * x + rng.normal(size=(len(y), 2)) @ rng.normal(size=(2, 300))
    given = {"own_gene": np.arange(300), "known_groups": truth}
    double = run_stages(Dataset.from_arrays(y, x, **given), with_tests=False)
    monkeypatch.setattr(problems, "_MAX_GENES_IN_FLOAT64", 0)
    single = run_stages(Dataset.from_arrays(y, x, **given), with_tests=False)
    np.testing.assert_allclose(single.mixture.precisions, double.mixture.precisions, atol=1e-3)
    for result in (single, double):
        # The path's likelihood rests on the inverse that was carried along, and the posterior's does not.
        assert result.path["log_likelihood"].item() == pytest.approx(
            result.posterior.log_density.sum(), abs=0.1
        )


def test_a_copy_of_a_gene_reaches_its_variance_floor_in_few_iterations():
    y, truth = simulate_cohort(0, sizes=(1000, 800))
    y[:, 7] = y[:, 3]
    result = run_stages(
        Dataset.from_arrays(y, y[:, :0], known_groups=truth), Options(max_iter=20), with_tests=False
    )
    assert result.converged
    assert result.mixture.precisions[:, 3, 3].max() * y[:, 3].var() > 900


def test_the_level_is_kept_where_ignoring_it_would_misassign_samples_on_the_boundary():
    truth = np.arange(1000) % 2
    y = np.random.default_rng(0).normal(size=(1000, 10)) + np.outer(truth, np.resize([2.3, 0], 10))
    data = Dataset.from_arrays(y, y[:, :0], known_groups=truth)
    result = run_stages(data, with_tests=False)
    free = posterior(replace(result.mixture, free_level=True), y, data.regulators)
    assert not result.mixture.free_level
    assert (
        np.mean(result.labels != truth) < 0.01 < np.mean(free.responsibilities.argmax(axis=1) != truth) < 0.1
    )


def test_a_free_level_ignores_a_common_shift_unless_the_groups_rest_on_it():
    y, truth = simulate_cohort(0)
    none = y[:, :0]
    mixture = run_stages(Dataset.from_arrays(y, none, known_groups=truth), with_tests=False).mixture
    assert mixture.free_level
    warm = replace(mixture, temperature=30.0, degrees_of_freedom=np.inf)
    # Integrating the level out leaves the density of the genes' differences.
    contrasts = np.diff(np.eye(P), axis=0)
    scatters = (
        contrasts
        @ (np.linalg.inv(warm.precisions) + warm.loadings @ warm.factor_scatters @ warm.loadings.T)
        @ contrasts.T
    )
    noise = (y - warm.intercepts[:, None]) @ contrasts.T
    deviances = np.sum(noise @ np.linalg.inv(scatters) * noise, axis=2).T + np.linalg.slogdet(scatters)[1]
    expected = softmax(np.log(warm.weights) / 30 - deviances / 60, axis=1)
    np.testing.assert_allclose(posterior(warm, y + 5, none).responsibilities, expected, atol=1e-5)

    y += np.outer(truth, 2 - np.resize([1.5, -1.5], P))
    assert not run_stages(
        Dataset.from_arrays(y, none, known_groups=truth), with_tests=False
    ).mixture.free_level
