"""Time and memory at scale: on one machine, and on two Dask workers.

python benchmarks/scale.py [--series 1000000]
"""

import argparse
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from timing import duration, print_table, timed

import rbfcast as rc

H = 12
MONTHS = 60
SERIES_PER_FILE = 20_000
WORKER_MEMORY = "2GB"


def peak_memory():
    """Return the largest resident size of this process so far, in GB."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def monthly_panel(n_series, length, first_id=0):
    rng = np.random.default_rng(first_id)
    values = rng.normal(0.2, 1, (n_series, length)).cumsum(axis=1) + 100
    values += rng.uniform(0, 9, (n_series, 1)) * np.sin(np.arange(length) * np.pi / 6)
    ids = pd.Index([f"item-{first_id + i}" for i in range(n_series)])
    dates = np.tile(pd.date_range("2015", periods=length, freq="MS"), n_series)
    return pd.DataFrame(
        {"unique_id": ids.repeat(length), "ds": dates, "y": values.ravel()}
    )


def half_hourly_series(length):
    noise = np.random.default_rng(0).normal(size=length)
    values = 100 + 9 * np.sin(np.arange(length) * np.pi / 24) + noise
    return pd.Series(values, pd.date_range("1900", periods=length, freq="30min"))


def forecast_locally(n_series, length):
    y = monthly_panel(n_series, length) if n_series > 1 else half_hourly_series(length)
    rc.forecast(y[:100], H)
    seconds, _ = timed(lambda: rc.forecast(y, H, level=80))
    return [f"{n_series:,} x {length:,}", duration(seconds), f"{peak_memory():.2f} GB"]


def one_machine():
    sizes = [(10_000, 100), (100_000, 100), (1, 500_000), (1, 5_000_000)]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as fresh_process:
        rows = list(fresh_process.map(forecast_locally, *zip(*sizes, strict=True)))
    print_table(["Series x values", "Fit and forecast", "Peak memory, with data"], rows)


def write_files(folder, first_id, n_series):
    """Write early and late months apart, so that every series is split."""
    frame = monthly_panel(n_series, MONTHS, first_id)
    for name, part in frame.groupby(frame["ds"].dt.year < 2018):
        part.to_parquet(folder / f"{name}-{first_id}.parquet", index=False)


def forecast_folder(client, folder, kill_after=None):
    """Return the times, the workers' peak memory and a digest of the forecasts."""
    import dask.dataframe as dd

    client.restart()
    model, output = rc.RBFForecaster(horizon=H), folder / f"forecast-{kill_after}"
    fit_seconds, _ = timed(lambda: model.fit(dd.read_parquet(folder / "data")))
    pids = set(client.run(os.getpid).values())
    if kill_after:
        killer = threading.Timer(kill_after, os.kill, [min(pids), signal.SIGKILL])
        killer.start()
    seconds, _ = timed(lambda: model.predict(H, level=80).to_parquet(output))
    if kill_after:
        killer.cancel()
    lost = len(pids - set(client.run(os.getpid).values()))
    peak = max(client.run(peak_memory).values())
    forecasts = dd.read_parquet(output)["forecast"]
    return fit_seconds, seconds, lost, peak, len(forecasts), forecasts.mean().compute()


def two_workers(n_series):
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as name,
        LocalCluster(n_workers=2, memory_limit=WORKER_MEMORY, **options) as cluster,
        Client(cluster) as client,
    ):
        folder = Path(name)
        (folder / "data").mkdir()
        writes = [
            client.submit(
                write_files, folder / "data", i, min(SERIES_PER_FILE, n_series - i)
            )
            for i in range(0, n_series, SERIES_PER_FILE)
        ]
        client.gather(writes)
        del writes
        calm = forecast_folder(client, folder)
        runs = [calm, forecast_folder(client, folder, kill_after=calm[1] / 2)]
    header = ["Series", "Workers killed", "Fit", "Forecast", "Peak worker memory"]
    print_table(
        [*header, "Rows", "Mean forecast"],
        [
            [
                *(f"{n_series:,}", lost, duration(fit), duration(seconds)),
                *(f"{peak:.2f} GB", f"{rows:,}", f"{mean:.6f}"),
            ]
            for fit, seconds, lost, peak, rows, mean in runs
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1_000_000, help="for Dask")
    n_series = parser.parse_args().series
    one_machine()
    two_workers(n_series)
