"""The Diebold-Mariano test keeps its size, and still finds real differences."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import ttest_1samp
from statsmodels.stats.multitest import multipletests

from rbfcast.evaluation.significance import (
    diebold_mariano,
    equal_loss_p_value,
    hochberg,
)

# Three standard errors of a simulation of 2,000 trials above 5%.
ALLOWED = 0.065


def walk_losses(n_windows, h, step, n_models=2):
    """Simulate equal models whose errors add up over the steps, as a walk's do."""
    size = n_models, 2_000, n_windows * step + h
    shocks = np.random.default_rng(0).normal(size=size)
    windows = sliding_window_view(shocks, h, axis=2)[:, :, ::step][:, :, :n_windows]
    return np.abs(windows.cumsum(axis=3)).mean(axis=3)


def panel_losses(shared):
    """Simulate 4 origins of 100 series; ``shared`` sizes the shock common to all."""
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(2, 2_000, 4, 100))
    return np.abs(errors + shared * rng.normal(size=(2, 2_000, 4, 1))).mean(axis=3)


def p_values(ours, theirs, overlap=0):
    pairs = zip(ours, theirs, strict=True)
    values = np.array([equal_loss_p_value(*pair, overlap) for pair in pairs])
    assert np.isfinite(values).all()
    return values


def rejected(ours, theirs, overlap=0):
    return np.mean(p_values(ours, theirs, overlap) < 0.05)


@pytest.mark.parametrize(
    ("n_windows", "h", "step"),
    [(4, 12, 12), (24, 1, 1), (6, 12, 6), (24, 12, 3), (40, 4, 1), (100, 12, 1)],
)
def test_equal_models_are_told_apart_no_more_than_promised(n_windows, h, step):
    assert rejected(*walk_losses(n_windows, h, step), (h - 1) // step) < ALLOWED


@pytest.mark.parametrize("shared", [0, 0.3, 3])
def test_shocks_that_series_share_are_not_taken_for_evidence(shared):
    assert rejected(*panel_losses(shared)) < ALLOWED


def test_an_erratic_and_a_steady_model_of_equal_mean_loss_are_equal():
    sales = np.random.default_rng(0).integers(2, size=(2_000, 24))

    assert rejected(np.abs(sales - 0.0), np.abs(sales - 0.1)) < ALLOWED


def test_more_rivals_bring_no_more_false_findings():
    ours, *rivals = walk_losses(6, 4, 4, n_models=7)

    trials = np.transpose([p_values(ours, theirs) for theirs in rivals])

    assert np.mean([hochberg(trial).min() < 0.05 for trial in trials]) < ALLOWED


def test_a_worse_model_is_found_out_despite_overlap():
    ours, theirs = walk_losses(100, 4, 1)

    assert rejected(ours, 1.6 * theirs, overlap=3) > 0.8


def test_four_origins_prove_a_hundredfold_lead():
    ours, theirs = walk_losses(4, 12, 12)

    assert rejected(ours, 100 * theirs) > 0.95


def test_one_wild_origin_proves_nothing():
    assert equal_loss_p_value(np.ones(8), np.append(np.ones(7), 1e6)) > 0.3


def test_close_models_without_overlap_get_the_paired_t_test():
    ours, theirs = np.random.default_rng(0).normal([[100], [101]], size=(2, 9))

    expected = ttest_1samp(ours - theirs, 0).pvalue

    assert diebold_mariano(ours - theirs) == pytest.approx(expected)
    assert equal_loss_p_value(ours, theirs) == pytest.approx(expected, rel=0.02)


def test_too_few_separate_windows_give_no_p_value():
    assert np.isnan(equal_loss_p_value(np.array([1.0]), np.array([2.0])))
    assert np.isnan(diebold_mariano(np.array([1.0, 1.1])))
    assert np.isnan(diebold_mariano(np.linspace(1, 2, 8), overlap=2))


def test_hochberg_matches_statsmodels_and_skips_missing_tests():
    raw = np.array([0.04, np.nan, 0.001, 0.03, 0.6])
    tested = ~np.isnan(raw)

    adjusted = hochberg(raw)

    expected = multipletests(raw[tested], method="simes-hochberg")[1]
    assert adjusted[tested] == pytest.approx(expected)
    assert np.isnan(adjusted[1])
