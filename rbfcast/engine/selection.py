"""Choose between the direct and the iterated method, on the training data alone."""

from dataclasses import replace

from rbfcast.engine.batch import Batch
from rbfcast.engine.direct import fit_direct
from rbfcast.engine.iterated import fit_iterated
from rbfcast.engine.model import Model, Settings
from rbfcast.engine.seasons import detect_seasons


def fit_model(batch: Batch, settings: Settings) -> tuple[Model, str]:
    """Return the fitted method, and why it was chosen, in plain words."""
    joint = batch.values.shape[1] > 1
    if settings.seasons is None:
        settings = replace(settings, seasons=detect_seasons(batch))
    if settings.method == "direct":
        return fit_direct(batch, settings), "It was asked for."
    if settings.method == "iterated":
        return fit_iterated(batch, settings), "It was asked for."
    if joint:
        return fit_iterated(batch, settings), "The columns are one joint state."
    if settings.lags is not None or settings.network is not None:
        return fit_iterated(batch, settings), "Lags or a network were given."
    return fit_direct(batch, settings), "It is the default."
