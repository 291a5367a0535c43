"""Fit the iterated method, with its own network or the user's."""

from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.engine.batch import Batch
from rbfcast.engine.iterated import search
from rbfcast.engine.iterated.holdout import Holdout, Rows
from rbfcast.engine.iterated.model import IteratedModel
from rbfcast.engine.iterated.recurrence import Recurrence
from rbfcast.engine.iterated.uncertainty import calibrate
from rbfcast.engine.model import Settings
from rbfcast.engine.seasons import complete_seasons
from rbfcast.engine.transforms import propose_transforms
from rbfcast.engine.windows import lag_steps
from rbfcast.network.basis import Basis, Network


def fit_iterated(batch: Batch, settings: Settings) -> IteratedModel:
    """Return the iterated model that forecast held-out values best."""
    seasons = complete_seasons(batch, settings.seasons or ())
    transform = propose_transforms(batch, seasons)[0]
    n = int(batch.lengths.max()) - transform.difference
    used = (float(transform.difference),) if transform.difference > 1 else ()
    if n < 8:
        holdout = Holdout(batch, transform, 1, 1)
        embedding = search.embed(holdout, (1,))
        basis = Basis(np.zeros((0, len(embedding.entries))), 1.0)
        flat = Network(basis, np.zeros((1, holdout.n_dims)))
        still = Recurrence(embedding, flat, transform.low, transform.high)
        errors = np.empty((0, 1, holdout.n_dims))
        uncertainty = calibrate(errors, holdout.states, transform.difference > 0)
        return IteratedModel(used, transform, still, uncertainty, ())
    if settings.lags is None:
        options = [search.lags_within(s) for s in search.SPANS if s <= max(n // 5, 1)]
    else:
        lags = lag_steps(settings.lags)
        options = [tuple(lags[lags < n - 1].tolist()) or (1,)]
    reach = max(options[-1][0], transform.difference)
    own = settings.network is None
    holdout = Holdout(batch, transform, reach, 3 if own and n < 500 else 1)
    h = max(min(n // 10, 100), 1)
    if own or len(options) > 1:
        trial = search.search(holdout, options, h)
        options = [trial.design.lags]
    embedding = search.embed(holdout, options[0])
    rows = holdout.training_rows(embedding)
    if own:
        if trial.design.n_centers == search.SEARCH_CENTERS:
            design = replace(trial.design, n_centers=search.FINAL_CENTERS)
            trial = search.run(
                holdout, design, trial.penalty * 30.0 ** np.arange(-2, 1), h, 30000
            )
        held, basis = trial.recurrence, trial.recurrence.network.basis
        weights = search.solve(
            basis,
            rows,
            rows.parts < 9,
            search.roughness(basis),
            np.array([trial.penalty]),
        )
        network = Network(basis, weights[0])
    else:
        early = _fit_estimator(settings, rows, rows.parts != holdout.folds[0])
        held = Recurrence(embedding, early, transform.low, transform.high)
        network = _fit_estimator(settings, rows, rows.parts < 9)
    errors = holdout.errors(held, 100, h)[0]
    uncertainty = calibrate(errors, holdout.states, transform.difference > 0)
    return IteratedModel(
        used, transform, replace(held, network=network), uncertainty, ()
    )


def _fit_estimator(settings: Settings, rows: Rows, kept: Any) -> Any:
    from sklearn.base import clone

    estimator, targets = clone(settings.network), rows.targets[kept]
    estimator.fit(
        rows.inputs[kept], targets[:, 0] if targets.shape[1] == 1 else targets
    )
    return getattr(estimator, "network_", estimator)
