"""Refitting from a start, sampling from a mixture, and the criteria."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from hetnet_omics.datasets import simulate
from hetnet_omics.model import Dataset, Mixture, Options, posterior, run_stages
from hetnet_omics.model._mixture.em import refit_estimate
from hetnet_omics.model._mixture.path import compute_merge_path
from hetnet_omics.model._mixture.problem import prepare_problem
from hetnet_omics.model._mixture.solvers.inverse_cache import InverseCache
from hetnet_omics.model._mixture.summary import build_mixture
from hetnet_omics.model._mixture.tuning.groups import fit_fixed_memberships

PAPER = {"noise": "gaussian", "backbone": False}


def simulate_cohort(p=12, sizes=(150, 120, 100)):
    adata = simulate("S1", n_genes=p, group_sizes=sizes, rng=0)
    return adata.X, adata.layers["cna"], adata.obs["true_group"].cat.codes.to_numpy().astype(int)


def prepare_arrays(y, x, **options):
    return prepare_problem(Dataset.from_arrays(y, x, own_gene=np.arange(x.shape[1])), Options(**options))


def test_refit_holds_memberships_or_frees_them_and_leaves_its_start():
    y, x, truth = simulate_cohort(p=20)
    problem, scaling = prepare_arrays(y, x)
    perturbed_labels = np.where(np.arange(len(y)) % 10, truth, (truth + 1) % 3)
    start = fit_fixed_memberships(problem, np.eye(3)[:, perturbed_labels])
    before = build_mixture(scaling, start, np.arange(3))
    soft = 0.94 * np.eye(3)[:, truth] + 0.02
    fixed_fit = refit_estimate(problem, start, memberships=soft)
    free = refit_estimate(problem, start)
    np.testing.assert_array_equal(start.labels, perturbed_labels)
    np.testing.assert_array_equal(fixed_fit.responsibilities, soft)
    np.testing.assert_allclose(fixed_fit.parameters.mixing_weights, soft.mean(axis=1))
    assert adjusted_rand_score(truth, free.labels) > 0.95
    np.testing.assert_equal(vars(build_mixture(scaling, start, np.arange(3))), vars(before))


def test_a_fixed_support_gets_its_maximum_likelihood_values():
    y, x, truth = simulate_cohort()
    problem, scaling = prepare_arrays(y, x, penalty="lasso", tol=1e-14, **PAPER)
    memberships = np.eye(3)[:, truth]
    start = fit_fixed_memberships(problem, memberships)
    relaxed = refit_estimate(problem, start, memberships=memberships, fixed_support=True)
    shrunk, mixture = (build_mixture(scaling, fit, np.arange(3)) for fit in (start, relaxed))
    np.testing.assert_array_equal(mixture.precisions == 0, shrunk.precisions == 0)
    np.testing.assert_array_equal(mixture.coefficients == 0, shrunk.coefficients == 0)
    for group, (precision, slopes) in enumerate(zip(mixture.precisions, mixture.coefficients, strict=True)):
        residuals = (y - x @ slopes.T - mixture.intercepts[group])[truth == group]
        scatter = residuals.T @ residuals / len(residuals)
        np.testing.assert_allclose((scatter - np.linalg.inv(precision))[precision != 0], 0, atol=1e-5)
        np.testing.assert_allclose((precision @ residuals.T @ x[truth == group])[slopes != 0], 0, atol=1e-3)


def test_the_merge_path_runs_from_the_given_groups_down_to_one():
    y, x, truth = simulate_cohort()
    problem, _ = prepare_arrays(y, x)
    path = compute_merge_path(problem, fit_fixed_memberships(problem, np.eye(3)[:, truth]))
    assert path["n_groups"].tolist() == [3, 2, 1]
    assert path["selected"].tolist() == [True, False, False]
    assert (np.diff(path["log_likelihood"]) < 0).all()
    assert (np.diff(path["lambda_fusion"]) > 0).all()


@pytest.fixture
def mixture():
    rng = np.random.default_rng(0)
    chain = np.eye(4, k=1) + np.eye(4, k=-1)
    return Mixture(
        weights=np.array([0.7, 0.3]),
        intercepts=rng.normal(size=(2, 4)),
        coefficients=rng.normal(size=(2, 4, 3)),
        precisions=np.array([np.eye(4) + 0.4 * chain, 2 * np.eye(4) - chain]),
        covariate_effects=rng.normal(size=(4, 1)),
        loadings=rng.normal(size=(4, 2)),
        factor_scatters=np.array([[[1, 0.6], [0.6, 1]], [[2, -1], [-1, 1]]]),
        degrees_of_freedom=np.inf,
    )


@pytest.mark.parametrize("nu", [np.inf, 6.0])
def test_samples_follow_the_mixture(mixture, nu):
    x, z = np.split(np.random.default_rng(1).normal(size=(20_000, 4)), [3], axis=1)
    y, groups = replace(mixture, degrees_of_freedom=nu).sample(x, z, rng=2)
    assert groups.mean() == pytest.approx(0.3, abs=0.01)
    for group in range(2):
        noise = (
            y
            - mixture.intercepts[group]
            - x @ mixture.coefficients[group].T
            - z @ mixture.covariate_effects.T
        )
        scatter = (
            np.linalg.inv(mixture.precisions[group])
            + mixture.loadings @ mixture.factor_scatters[group] @ mixture.loadings.T
        )
        distances = np.sum(noise @ np.linalg.inv(scatter) * noise, axis=1)[groups == group]
        distribution = stats.chi2(4) if nu == np.inf else stats.f(4, nu, scale=4)
        assert stats.kstest(distances, distribution.cdf).pvalue > 0.001


def test_temperature_softens_responsibilities_alone(mixture):
    x = np.random.default_rng(1).normal(size=(50, 3))
    y, _ = mixture.sample(x, rng=2)
    plain, warm = (posterior(replace(mixture, temperature=t), y, x) for t in (1.0, 3.0))
    scatters = (
        np.linalg.inv(mixture.precisions) + mixture.loadings @ mixture.factor_scatters @ mixture.loadings.T
    )
    noise = y - x @ mixture.coefficients.mT - mixture.intercepts[:, None]
    densities = np.array([stats.multivariate_normal(cov=scatters[k]).logpdf(noise[k]) for k in range(2)]).T
    np.testing.assert_allclose(
        warm.responsibilities, softmax((np.log(mixture.weights) + densities) / 3, axis=1)
    )
    np.testing.assert_array_equal(warm.log_density, plain.log_density)


@pytest.mark.parametrize(("criterion", "cost"), [("bic", np.log(370)), ("hqc", 2 * np.log(np.log(370)))])
def test_criteria_follow_their_formulas(criterion, cost):
    y, x, _ = simulate_cohort()
    result = run_stages(
        Dataset.from_arrays(y, x), Options(criterion=criterion, max_groups=4, **PAPER), with_tests=False
    )
    found = result.mixture
    path = result.path
    values = (np.triu(found.precisions), found.coefficients, found.intercepts, found.weights[1:])
    expected = -2 * result.posterior.log_density.sum() + cost * sum(map(np.count_nonzero, values))
    assert path["criterion"][path["selected"]].item() == pytest.approx(expected)
    np.testing.assert_allclose(path["criterion"], -2 * path["log_likelihood"] + cost * path["n_parameters"])


@pytest.mark.parametrize(("options", "known"), [({}, True), (PAPER, False)], ids=["known", "paper"])
def test_the_order_of_samples_does_not_change_the_fit(options, known):
    y, x, truth = simulate_cohort(p=20)
    order = np.random.default_rng(0).permutation(len(y))
    plain, shuffled = (
        run_stages(
            Dataset.from_arrays(y[rows], x[rows], known_groups=truth[rows] if known else None),
            Options(**options),
            with_tests=False,
        )
        for rows in (np.arange(len(y)), order)
    )
    np.testing.assert_allclose(
        shuffled.posterior.responsibilities, plain.posterior.responsibilities[order], atol=1e-6
    )
    np.testing.assert_allclose(shuffled.mixture.precisions, plain.mixture.precisions, atol=1e-6)


def test_a_fit_to_fixed_memberships_scores_every_sample_in_every_group():
    y, x, truth = simulate_cohort()
    problem, scaling = prepare_arrays(y, x, n_factors=2)
    fit = fit_fixed_memberships(problem, np.eye(3)[:, truth])
    expected = posterior(build_mixture(scaling, fit, np.arange(3)), y, x)
    np.testing.assert_allclose(fit.distances.T, expected.distances, rtol=1e-8)
    np.testing.assert_allclose(softmax(fit.joint, axis=0).T, expected.responsibilities, atol=1e-8)


def test_cached_inverses_give_the_fit_and_the_path_of_new_inversions():
    y, x, truth = simulate_cohort()
    problem, _ = prepare_arrays(y, x)
    expected, cached = (
        compute_merge_path(variant, fit_fixed_memberships(variant, np.eye(3)[:, truth]))
        for variant in (problem, replace(problem, inverse_cache=InverseCache()))
    )
    for name, column in expected.items():
        np.testing.assert_allclose(cached[name], column, rtol=1e-9)
