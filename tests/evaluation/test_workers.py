"""Helper processes share the work, and never outlive it."""

import os
import time
from functools import partial

import pytest

from rbfcast.evaluation import workers


class Wait:
    """Holds the calling process back until a helper has taken the other task."""

    portable = False

    def __init__(self, ready, error=None):
        self.ready, self.error = ready, error

    def __call__(self):
        deadline = time.monotonic() + 120
        while not self.ready() and time.monotonic() < deadline:
            time.sleep(0.02)
        if self.error:
            raise self.error
        return os.getpid()


def portable(function, *args):
    task = partial(function, *args)
    task.portable = True
    return task


@pytest.fixture
def processes(monkeypatch):
    """Allow one helper at once, and list the processes that are started."""
    started, launch = [], workers._launch
    monkeypatch.setattr(workers, "n_threads", lambda: 2)
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(
        workers, "_launch", lambda: started.append(launch()) or started[-1]
    )
    return started


def test_a_helper_takes_portable_tasks_and_its_death_loses_none(processes):
    done = []
    # The last task ends any process but this one.
    fatal = f"__import__('os').getpid() == {os.getpid()} or __import__('os')._exit(1)"
    wait = Wait(lambda: processes and processes[0].poll() is not None)
    tasks = [wait, portable(os.getpid), portable(eval, fatal, {})]

    results = workers.run_tasks(tasks, lambda: done.append(1))

    assert results == [os.getpid(), processes[0].pid, True]
    assert len(done) == 3


def test_an_interrupt_stops_the_helpers(processes):
    tasks = [
        Wait(lambda: processes, KeyboardInterrupt),
        *[portable(time.sleep, 600)] * 2,
    ]

    with pytest.raises(KeyboardInterrupt):
        workers.run_tasks(tasks, lambda: None)

    assert processes[0].returncode is not None


def test_quick_work_starts_no_process(processes, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 600)

    results = workers.run_tasks([portable(abs, -i) for i in range(3)], lambda: None)

    assert results == [0, 1, 2]
    assert not processes
