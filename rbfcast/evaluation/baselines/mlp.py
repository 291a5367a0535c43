"""A multilayer perceptron that scales its data and tunes its own penalty."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from rbfcast.arrays import Array, Matrix

N_HIDDEN = 32
# From noisy business series down to noise-free dynamics; tried strongest first.
PENALTIES = (30.0, 5.0, 1.0, 0.1, 1e-3, 1e-5)
VALIDATION_SHARE = 0.2
# Candidates get a short run; the winner then continues until it converges.
SEARCH_ITERATIONS, MAX_ITERATIONS = 100, 2_000
# A sample of this many rows pins down the weights of so small a network.
MAX_ROWS = 10_000


class TunedMLP(RegressorMixin, BaseEstimator):
    """One tanh layer trained by L-BFGS, with weight decay chosen on the last rows."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Matrix, y: Array) -> Self:
        """Lower the penalty while validation error falls, then train on all rows."""
        rng = np.random.default_rng(self.random_state)
        rows = np.sort(rng.permutation(len(X))[:MAX_ROWS])
        targets = y.reshape(len(y), -1)[rows]
        self.inputs_ = StandardScaler().fit(X[rows])
        self.outputs_ = StandardScaler().fit(targets)
        X = self.inputs_.transform(X[rows])
        y = self.outputs_.transform(targets)
        y = y[:, 0] if y.shape[1] == 1 else y
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.perceptron_ = self._search(X, y)
            self.perceptron_.set_params(max_iter=MAX_ITERATIONS).fit(X, y)
        return self

    def predict(self, X: Matrix) -> Array:
        """Return shape (n_rows,) for one output, else (n_rows, n_outputs)."""
        # Rollouts call this at every step, where scikit-learn's checks would
        # cost many times the arithmetic.
        weights, biases = self.perceptron_.coefs_, self.perceptron_.intercepts_
        scaled = (X - self.inputs_.mean_) / self.inputs_.scale_
        outputs = np.tanh(scaled @ weights[0] + biases[0]) @ weights[1] + biases[1]
        outputs = outputs * self.outputs_.scale_ + self.outputs_.mean_
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _search(self, X: Matrix, y: Array) -> MLPRegressor:
        split = len(X) - int(VALIDATION_SHARE * len(X))
        best, lowest = self._network(PENALTIES[0]), np.inf
        for penalty in PENALTIES if split < len(X) else ():
            network = self._network(penalty).fit(X[:split], y[:split])
            error = np.mean((network.predict(X[split:]) - y[split:]) ** 2)
            if error >= lowest:
                break
            best, lowest = network, error
        return best

    def _network(self, penalty: float) -> MLPRegressor:
        return MLPRegressor(
            hidden_layer_sizes=(N_HIDDEN,),
            activation="tanh",
            solver="lbfgs",
            alpha=penalty,
            max_iter=SEARCH_ITERATIONS,
            warm_start=True,
            random_state=self.random_state,
        )
