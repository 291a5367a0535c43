"""What the estimators share: checking input, and one ``fit`` and ``predict``."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from rbfcast import limits
from rbfcast.arrays import Matrix, Vector
from rbfcast.errors import DataError
from rbfcast.network.basis import Network
from rbfcast.network.samples import Samples


class NetworkRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A scikit-learn regressor around a ``Network``; subclasses supply ``_train``."""

    network_: Network
    random_state: Any

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train on ``X`` (n_samples, n_inputs) and ``y`` (n_samples[, n_outputs])."""
        with _as_data_error():
            X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True)
            targets = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
            weights = _check_weights(sample_weight, len(targets))
        samples = Samples(np.asarray(X), targets.reshape(len(targets), -1), weights)
        if not weights.all():
            samples = samples[weights > 0]
        if sample_weight is not None:
            typical = max(float(np.median(samples.weights)), 1)
            samples = replace(samples, copy_weight=typical)
        n_outputs = samples.targets.shape[1]
        limits.check_count(n_outputs, "The number of columns in y", limits.MAX_OUTPUTS)
        network = self._train(samples, _generator(self.random_state))
        shaped = network.weights.reshape(-1, *targets.shape[1:])
        self.network_ = Network(network.basis, shaped)
        return self

    def predict(self, X: ArrayLike) -> Matrix:
        """Return the network's outputs, shaped like the ``y`` it was fitted on."""
        check_is_fitted(self, "network_")
        with _as_data_error():
            X = as_column(X) if self.n_features_in_ == 1 else X
            inputs = validate_data(self, X, dtype=np.float64, reset=False)
        return self.network_.predict(inputs)

    @property
    def centers_(self) -> Matrix:
        """The centers, (n_centers, n_inputs), in the units of ``X``."""
        return self.network_.basis.centers

    @property
    def widths_(self) -> Vector:
        """The widths, (n_centers,), in the units of ``X / scale_``."""
        return np.full(len(self.centers_), self.network_.basis.widths)

    @property
    def scale_(self) -> Vector:
        """What each input is divided by before distances are taken."""
        scale = self.network_.basis.scale
        return np.ones(self.centers_.shape[1]) if scale is None else scale

    def _train(self, samples: Samples, rng: np.random.Generator) -> Network:
        raise NotImplementedError


def as_column(X: ArrayLike) -> ArrayLike:
    """Return a number or a vector as the samples of one input."""
    values = np.asarray(X)
    return values.reshape(-1, 1) if values.ndim < 2 else X


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise DataError(f"{name} cannot be {value!r}. The choices are {listed}.")
    return value


def check_flag(value: Any, name: str) -> bool:
    """Return ``value`` if it is true or false."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise DataError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_number(value: Any, name: str, below: float = np.inf) -> float:
    """Return ``value`` if it is at least 0 and less than ``below``."""
    if not isinstance(value, Real) or not 0 <= float(value) < below:
        limit = "finite" if below == np.inf else f"below {below}"
        raise DataError(
            f"{name} must be a number, at least 0 and {limit}, not {value!r}."
        )
    return float(value)


def check_positive(value: Any, name: str, max_ndim: int = 0) -> Any:
    """Return ``value`` as floats if they are all positive and finite."""
    values = np.array(value)
    usable = values.dtype.kind in "iuf" and values.ndim <= max_ndim
    if not (usable and np.isfinite(values).all() and (values > 0).all()):
        raise DataError(f"{name} must be a positive number, not {value!r}.")
    return values.astype(float) if values.ndim else float(values)


def check_degree(value: Any) -> int:
    """Return ``value`` if it is the degree of a tail."""
    if not isinstance(value, Integral) or int(value) < -1:
        raise DataError(f"degree must be a whole number from -1 up, not {value!r}.")
    return int(value)


def check_centers(value: Any, n_inputs: int) -> Matrix:
    """Return a copy of ``value`` if it is a matrix of centers."""
    if value is None or np.isscalar(value):
        raise DataError(
            f"centers must be a method's name or an array, not {value!r}. For a "
            "number of centers, set n_centers."
        )
    with _as_data_error():
        centers = check_array(
            as_column(value), dtype=np.float64, copy=True, input_name="centers"
        )
    if centers.shape[1] != n_inputs:
        raise DataError(
            f"centers has shape {np.shape(value)} and X has {n_inputs} columns. Give "
            "one row for each center, with the columns of X."
        )
    return centers


def _check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Vector:
    weights = np.asarray(1 if sample_weight is None else sample_weight, dtype=float)
    if weights.shape not in [(), (n_rows,)]:
        raise DataError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of "
            f"the {n_rows} rows."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DataError("Sample weights must be finite, at least 0 and not all zero.")
    return np.full(n_rows, weights)


def _generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise DataError(
            "random_state must be a whole number from 0 up, a NumPy generator or "
            f"None, not {seed!r}."
        ) from error


@contextmanager
def _as_data_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from error
    except np.exceptions.DTypePromotionError as error:
        raise DataError(
            "The data mixes numbers with dates or durations. Drop those columns, or "
            "convert them to numbers."
        ) from error
