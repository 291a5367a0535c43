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

SPANS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135)
MAX_LAGS = 18
FOLDS = {500: 5, 1500: 2}
H = 100
RISE = 2.5


def fit_iterated(batch: Batch, settings: Settings) -> IteratedModel:
    """Return the iterated model that forecast held-out values best."""
    seasons = complete_seasons(batch, settings.seasons or ())
    transforms = propose_transforms(batch, seasons)
    transform = transforms[0]
    n = int(batch.lengths.max()) - transform.difference
    if n < 8:
        used = (float(transform.difference),) if transform.difference > 1 else ()
        holdout = Holdout(batch, transform, 1, 1, 1)
        embedding = holdout.embed((1,))
        basis = Basis(np.zeros((0, len(embedding.entries))), 1.0)
        flat = Network(basis, np.zeros((1, holdout.n_dims)))
        still = Recurrence(embedding, flat, transform.low, transform.high)
        errors = np.empty((0, 1, holdout.n_dims))
        uncertainty = calibrate(errors, holdout.states, transform.difference > 0)
        return IteratedModel(used, transform, still, uncertainty, ())
    if settings.lags is None:
        options = [tuple(range(1, s + 1, -(-s // MAX_LAGS)))[::-1] for s in SPANS if s <= max(n // 6, 1)]
    else:
        lags = lag_steps(settings.lags)
        options = [tuple(lags[lags < n - 1].tolist()) or (1,)]
    own = settings.network is None
    n_folds = max([k for size, k in FOLDS.items() if own and len(batch.values) < size], default=1)
    h = max(min(n // 6, H), 1)
    searches = []
    skip = options[-1][0] + max(t.difference for t in transforms)
    for t in transforms:
        reach = max(options[-1][0], t.difference)
        holdout = Holdout(batch, t, reach, skip, n_folds)
        x = holdout.windows[:, ::-1, 0]
        gaps = np.nanmean((x[:, :1] - x) ** 2, axis=0)
        first = np.abs(np.log([o[0] / (RISE * ((gaps > 1).argmax() or reach)) for o in options])).argmin()
        searches.append(search.Search(holdout, options, h, 0 if holdout.n_dims > 1 else first))
    s = min(searches, key=lambda s: s.best.score + (0 if s.holdout.transform.scale is None else np.log(s.holdout.transform.scale + 1e-300).mean()))
    holdout, transform = s.holdout, s.holdout.transform
    s.climb()
    if own:
        if not s.grow() and holdout.n_dims > 1 and not transform.difference and not batch.regressors.size and n > 300:
            s.denoise()
        held, recurrence = s.best.held, s.best.refit()
    else:
        embedding = s.best.held[0].embedding
        rows = holdout.training_rows(embedding)
        early = _fit_estimator(settings, rows, rows.outside(4))
        held = [Recurrence(embedding, early, transform.low, transform.high)]
        recurrence = replace(held[0], network=_fit_estimator(settings, rows, rows.outside(None)))
    errors = holdout.errors(held, 100, h)[0]
    uncertainty = calibrate(errors, holdout.states, transform.difference > 0)
    used = (float(transform.difference),) if transform.difference > 1 else ()
    return IteratedModel(used, transform, recurrence, uncertainty, ())


def _fit_estimator(settings: Settings, rows: Rows, kept: Any) -> Any:
    from sklearn.base import clone

    estimator, targets = clone(settings.network), rows.targets[kept]
    estimator.fit(
        rows.inputs[kept], targets[:, 0] if targets.shape[1] == 1 else targets
    )
    network = getattr(estimator, "network_", None)
    return network if isinstance(network, Network) else estimator
