"""The Diebold-Mariano test keeps its size, and still finds real differences."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import ttest_1samp
from statsmodels.stats.multitest import multipletests

from rbfcast.evaluation.significance import diebold_mariano, holm


def rejection_rate(n_windows, h, step, handicap=1.0, n_trials=2_000):
    """Simulate two forecasts whose errors add up over the steps, as a walk's do."""
    shocks = np.random.default_rng(0).normal(size=(2, n_trials, n_windows * step + h))
    shocks[1] *= handicap
    windows = sliding_window_view(shocks, h, axis=2)[:, :, ::step][:, :, :n_windows]
    losses = np.abs(windows.cumsum(axis=3)).mean(axis=3)
    p_values = [diebold_mariano(d, (h - 1) // step) for d in losses[0] - losses[1]]
    assert np.isfinite(p_values).all()
    return np.mean(np.less(p_values, 0.05))


@pytest.mark.parametrize(
    ("n_windows", "h", "step"),
    [(4, 12, 12), (24, 1, 1), (6, 12, 6), (24, 12, 3), (40, 4, 1), (100, 12, 1)],
)
def test_equal_models_are_told_apart_no_more_than_promised(n_windows, h, step):
    # Three standard errors of the simulation above 5%.
    assert rejection_rate(n_windows, h, step) < 0.065


def test_a_worse_model_is_found_out_despite_overlap():
    assert rejection_rate(100, 4, 1, handicap=1.6, n_trials=200) > 0.8


def test_without_overlap_it_is_the_paired_t_test():
    differences = np.random.default_rng(0).normal(0.5, size=9)

    expected = ttest_1samp(differences, 0).pvalue

    assert diebold_mariano(differences) == pytest.approx(expected)


def test_too_few_separate_windows_give_no_p_value():
    assert np.isnan(diebold_mariano(np.array([1.0, 1.1])))
    assert np.isnan(diebold_mariano(np.linspace(1, 2, 8), overlap=2))


def test_holm_matches_statsmodels_and_skips_missing_tests():
    p_values = np.array([0.04, np.nan, 0.001, 0.03, 0.6])
    tested = ~np.isnan(p_values)

    adjusted = holm(p_values)

    expected = multipletests(p_values[tested], method="holm")[1]
    assert adjusted[tested] == pytest.approx(expected)
    assert np.isnan(adjusted[1])
