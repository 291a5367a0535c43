"""Run tasks in this process and, if they take a while, in helper processes too.

The baselines are Python loops that threads cannot overlap. Unlike with a process
pool, the caller never waits for a helper to start, needs no ``__main__`` guard,
and alone receives Ctrl-C.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from threading import Event, Thread
from typing import Any, BinaryIO, Protocol

from rbfcast.parallel import n_threads

# A helper spends seconds on imports, so one more starts only each time the work
# has lasted this much longer.
PATIENCE_SECONDS = 0.5


class Task(Protocol):
    """A unit of work."""

    @property
    def portable(self) -> bool:
        """Whether it runs only this package's code, and so may run elsewhere."""

    def __call__(self) -> Any: ...


Runner = Callable[[Task], Any]


def run_tasks(tasks: Sequence[Task], on_done: Callable[[], None]) -> list[Any]:
    """Return ``[task() for task in tasks]``, calling ``on_done`` after each."""
    results: dict[int, Any] = {}
    shared = deque(i for i, task in enumerate(tasks) if task.portable)

    def work(queue: deque[int], runner: Runner = lambda task: task()) -> None:
        while True:
            try:
                i = queue.popleft()
            except IndexError:
                return
            results[i] = runner(tasks[i])
            on_done()

    helpers = [
        Helper(lambda runner: work(shared, runner), rank * PATIENCE_SECONDS)
        for rank in range(1, min(n_threads(), len(shared)))
    ]
    try:
        for helper in helpers:
            helper.start()
        work(deque(i for i, task in enumerate(tasks) if not task.portable))
        work(shared)
        for helper in helpers:
            if helper.working:
                helper.join()
        # A helper that died has left its task undone.
        work(deque(i for i in range(len(tasks)) if i not in results))
    finally:
        for helper in helpers:
            helper.stop()
    return [results[i] for i in range(len(tasks))]


class Helper(Thread):
    """Starts a process after ``delay``, and lets ``work`` run tasks in it."""

    def __init__(self, work: Callable[[Runner], None], delay: float) -> None:
        super().__init__(daemon=True)
        self.work, self.delay = work, delay
        self.stopped, self.working = Event(), False
        self.process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        if self.stopped.wait(self.delay):
            return
        # Whatever goes wrong here, the caller then runs the task itself.
        with suppress(Exception), _launch() as process:
            self.process = process
            try:
                if not self.stopped.is_set():
                    self.working = pickle.load(process.stdout)
                    self.work(lambda task: _ask(process, task))
            finally:
                process.kill()

    def stop(self) -> None:
        """End the process, whatever it is doing, and wait until it has gone."""
        self.stopped.set()
        if self.process:
            self.process.kill()
        if self.is_alive():
            self.join()


def _launch() -> Any:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,
    )


def _ask(process: Any, task: Task) -> Any:
    _send(task, process.stdin)
    return pickle.load(process.stdout)


def _send(message: object, pipe: BinaryIO) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    """Answer tasks from standard input until the caller goes away."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the replies.
    for module in ("backtesting", "baselines.classical", "baselines.mlp"):
        import_module(f"rbfcast.evaluation.{module}")
    _send(True, replies)
    while True:
        _send(pickle.load(sys.stdin.buffer)(), replies)


if __name__ == "__main__":
    _serve()
