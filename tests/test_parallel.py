import numpy as np
import scipy.linalg  # noqa: F401
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import rbfcast as rc
from rbfcast.parallel import n_threads, one_blas_thread


def test_overlapping_limits_leave_the_threads_as_they_were():
    with threadpool_limits(2):
        first, second = one_blas_thread(), one_blas_thread()
        assert n_threads() == 1

        first.__exit__(None, None, None)
        second.__exit__(None, None, None)

        assert n_threads() == 2


def test_the_iterated_fit_keeps_blas_on_one_thread():
    seen = []

    class Watcher(Ridge):
        def fit(self, X, y):
            seen.append(n_threads())
            return super().fit(X, y)

    with threadpool_limits(2):
        rc.RBFForecaster(network=Watcher()).fit(np.sin(np.arange(80.0)))

        assert set(seen) == {1}
        assert n_threads() == 2
