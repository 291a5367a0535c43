"""Worker processes share long work, and stop when it is interrupted."""

import multiprocessing
import os
import time
from functools import partial

import pytest
from pandas.testing import assert_frame_equal

import rbfcast as rc
from rbfcast.evaluation import workers


@pytest.fixture
def eager(monkeypatch):
    """Start two workers after the first task."""
    monkeypatch.setattr(workers, "n_threads", lambda: 2)
    monkeypatch.setattr(workers, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(workers, "WORTHWHILE_SECONDS", 0)


def test_long_work_moves_to_workers(eager):
    here = [pid == os.getpid() for pid in workers.run_tasks([os.getpid] * 3)]

    assert here == [True, False, False]


def test_workers_change_no_forecast_and_leave_users_models_here(request):
    y = rc.datasets.load("grunfeld")
    models = ["RBF", "Naive", lambda y, h: [os.getpid()] * h]
    alone = rc.compare(y, 2, 3, models).forecasts
    request.getfixturevalue("eager")

    assert_frame_equal(rc.compare(y, 2, 3, models).forecasts, alone)


def test_an_interrupt_stops_the_workers(eager):
    results = workers.run_tasks([int, int, partial(time.sleep, 600)])
    next(results), next(results)
    running = multiprocessing.active_children()

    with pytest.raises(KeyboardInterrupt):
        results.throw(KeyboardInterrupt)

    assert running
    assert not any(process.is_alive() for process in running)


def test_quick_work_stays_in_this_process(eager, monkeypatch):
    monkeypatch.setattr(workers, "WORTHWHILE_SECONDS", 600)

    assert set(workers.run_tasks([os.getpid] * 3)) == {os.getpid()}
