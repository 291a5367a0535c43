"""The iterated method: a network on a delay embedding, fed back on itself."""

from rbfcast.engine.iterated.fitting import fit_iterated
from rbfcast.engine.iterated.model import IteratedModel

__all__ = ["IteratedModel", "fit_iterated"]
