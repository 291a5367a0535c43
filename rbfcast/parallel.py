"""Spread blocks of array work over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def map_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``[work(item) for item in items]``, on as many threads as BLAS may use.

    BLAS runs on one thread meanwhile, so nested calls run in place and
    ``OMP_NUM_THREADS`` or threadpoolctl limits the whole package.
    """
    if len(items) > 1:
        allowed = min((pool["num_threads"] for pool in _blas().info()), default=1)
        if allowed > 1:
            with _blas().limit(limits=1), ThreadPoolExecutor(allowed) as threads:
                return list(threads.map(work, items))
    return [work(item) for item in items]
