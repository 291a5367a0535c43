"""The direct method: a normalized RBF network that mixes simple guesses."""

from rbfcast.engine.direct.model import DirectModel, fit_direct

__all__ = ["DirectModel", "fit_direct"]
