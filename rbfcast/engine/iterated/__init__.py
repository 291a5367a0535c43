"""The iterated method: a network on a delay embedding, fed back on itself."""

from rbfcast.engine.iterated.fitting import Fit, fit_iterated
from rbfcast.engine.iterated.model import IteratedModel

__all__ = ["Fit", "IteratedModel", "fit_iterated"]
