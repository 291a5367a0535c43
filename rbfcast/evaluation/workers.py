"""Run tasks in this process or, if they will take a while, in joblib's workers.

The baselines are Python loops, which threads cannot overlap.
"""

from collections.abc import Callable, Iterator, Sequence
from time import perf_counter

from joblib import Parallel, delayed

from rbfcast.parallel import Result, n_threads

# Workers spend seconds on imports. They start when the work has lasted long enough
# to show its pace, and that leaves enough to repay them.
TRIAL_SECONDS, WORTHWHILE_SECONDS = 0.5, 5.0


def run_tasks(tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Yield ``task()`` for each task, in order."""
    start, n_workers = perf_counter(), n_threads()
    for done, task in enumerate(tasks, 1):
        yield task()
        elapsed = perf_counter() - start
        left = elapsed / done * (len(tasks) - done)
        if n_workers > 1 and elapsed > TRIAL_SECONDS and left > WORTHWHILE_SECONDS:
            pool = Parallel(
                n_workers, return_as="generator", batch_size=1, max_nbytes=None
            )
            yield from pool(delayed(task)() for task in tasks[done:])
            return
