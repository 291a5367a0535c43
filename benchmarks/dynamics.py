"""Score forecasts of nonlinear dynamics, and time the iterated method.

python benchmarks/dynamics.py --data FOLDER [--every N] [--only PART ...]

FOLDER/chaos holds attractors.npz with attractors_esn.csv, and gilpin_15.npz and
gilpin_100.npz with gilpin_nbeats.csv. The MLP and ARIMA are slow, so they get a
sample of the systems, on which the RBF network is scored again. All systems take
several minutes; --every 4 is a quick look.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from timing import duration, print_table, timed

import rbfcast as rc

HEADER = ["Measure", "RBF", "Peer", "Sample: RBF", "Sample: MLP", "Sample: ARIMA"]
BASELINES = ["MLP", "ARIMA"]
N_FITTED, N_STEPS, N_ORIGINS, ORIGIN_STEP = 3000, 600, 10, 100
# (spectral radius, input scaling, leak rate)
RESERVOIRS = [
    (0.9, 0.5, 1),
    (0.5, 0.5, 1),
    (0.9, 1, 0.4),
    (0.5, 0.1, 1),
    (0.9, 0.15, 0.6),
    (0.2, 1, 1),
]


def forecasts(name, values, h, n_origins=1, step=1):
    """Fit once; return (n_origins, h, n_columns). The last one ends with `values`."""
    frame = pd.DataFrame(values)
    joint = frame.shape[1] > 1
    if name == "RBF":
        first = len(frame) - h - step * (n_origins - 1)
        model = rc.RBFForecaster(horizon=h, joint=joint).fit(frame[:first])
        pasts = (frame[: first + step * i] for i in range(n_origins))
        ahead = [model.predict(h, history=past)["forecast"] for past in pasts]
        return np.reshape(ahead, (n_origins, -1, h)).swapaxes(1, 2)
    options = {"joint": joint and name == "MLP", "level": None, "progress": False}
    rows = rc.backtest(name, frame, h, n_origins, step=step, refit=False, **options)
    ordered = rows.sort_values(["origin", "step"], kind="stable")
    return ordered["forecast"].to_numpy().reshape(n_origins, h, -1)


def valid_steps(name, states, task):
    fitted = states[:N_FITTED]
    clean = (states - fitted.mean(axis=0)) / fitted.std(axis=0)
    clean = clean[:, :1] if task == "first" else clean
    noise = 0.02 * np.random.default_rng(0).normal(size=clean.shape)
    seen = clean + noise * (task == "noisy")
    origins = N_FITTED + ORIGIN_STEP * np.arange(N_ORIGINS)
    ahead = forecasts(name, seen, N_STEPS, N_ORIGINS, ORIGIN_STEP)
    errors = ahead - clean[origins[:, None] + np.arange(N_STEPS)]
    valid = np.sqrt((errors**2).mean(axis=2)) < 0.4
    return np.logical_and.accumulate(valid, axis=1).sum(axis=1).mean()


def row(measure, score, systems, n_sampled, summarize, peer):
    """Score the RBF network on all `systems`, and every model on a sample."""
    ours = {system: score("RBF", system) for system in systems}
    sample = systems[:: -(-len(systems) // n_sampled)]
    sampled = [[ours[system] for system in sample]]
    sampled += [[score(name, system) for system in sample] for name in BASELINES]
    return [measure, summarize(list(ours.values())), peer, *map(summarize, sampled)]


def attractor_rows(folder, every):
    states = np.load(folder / "attractors.npz")
    peer = pd.read_csv(folder / "attractors_esn.csv", index_col="system")
    tasks = {"full": "full state", "first": "first coordinate", "noisy": "2% noise"}
    for task, label in tasks.items():

        def ratio(name, system, task=task):
            theirs = peer.loc[system, f"esn_{task}"]
            return (valid_steps(name, states[system], task) + 1) / (theirs + 1)

        def geometric_mean(ratios):
            return float(np.exp(np.log(ratios).mean()))

        measure = f"Valid time over the echo state network's, {label}"
        yield row(measure, ratio, list(peer.index[::every]), 2, geometric_mean, 1.0)


def gilpin_rows(folder, every):
    peer = pd.read_csv(folder / "gilpin_nbeats.csv", index_col="system")[::every]
    for points in (15, 100):
        series = np.load(folder / f"gilpin_{points}.npz")

        def smape(name, system, series=series):
            values = series[system]
            h = len(values) // 6
            ahead, truth = forecasts(name, values, h)[0, :-1, 0], values[-h:-1]
            return 200 * np.mean(abs(ahead - truth) / (abs(ahead) + abs(truth)))

        measure = f"Gilpin's median sMAPE, {points} points a period (peer: N-BEATS)"
        theirs = peer[f"nbeats_smape_{points}"].median()
        yield row(measure, smape, list(peer.index), 6, np.median, theirs)


def classic_rows():
    def mackey_glass(name, _):
        values = rc.datasets.mackey_glass(N_FITTED + 50 * 84)
        last_steps = forecasts(name, values, 84, 50, 84)[:, -1, 0]
        errors = last_steps - values[N_FITTED + 83 :: 84]
        return np.sqrt(np.mean(errors**2)) / values.std()

    def laser(name, _):
        values = rc.datasets.load("laser").to_numpy()[:1100]
        errors = forecasts(name, values, 100)[0, :, 0] - values[1000:]
        return np.mean(errors**2) / values[1000:].var()

    yield row("Mackey-Glass NRMSE at step 84", mackey_glass, [0], 1, np.mean, "")
    yield row("Santa Fe laser NMSE over 100 steps", laser, [0], 1, np.mean, "")


def search_reservoirs(states):
    """Do the peer's search: six reservoirs by seven penalties, on 400 held-out rows."""
    from reservoirpy.nodes import Reservoir

    cut, best = len(states) - 400, np.inf
    for radius, scaling, leak in RESERVOIRS:
        reservoir = Reservoir(300, sr=radius, input_scaling=scaling, lr=leak, seed=0)
        hidden = reservoir.run(states[:-1])
        design = np.column_stack([hidden, np.ones(len(hidden))])
        u, s, vt = np.linalg.svd(design[100:cut], full_matrices=False)
        loadings = u.T @ states[101 : cut + 1]
        for penalty in np.logspace(-24, -5, 7):
            weights, errors = vt.T @ (loadings * (s / (s**2 + penalty))[:, None]), []
            for origin in range(cut, len(states) - 100, 75):
                reservoir.state = {"out": hidden[origin - 1]}
                for truth in states[origin : origin + 100]:
                    ahead = reservoir.state["out"] @ weights[:-1] + weights[-1]
                    reservoir.step(ahead.clip(-10, 10))
                    errors.append(np.linalg.norm(ahead - truth))
            best = min(best, np.log(errors).mean())
    return best


def speed_rows():
    from skforecast.recursive import ForecasterRecursive

    y, h = pd.Series(rc.datasets.mackey_glass(N_FITTED)), 5000
    ours = rc.RBFForecaster(lags=12, network=rc.RBFRegressor(100)).fit(y)
    regressor = make_pipeline(Nystroem(n_components=100, random_state=0), Ridge(1e-6))
    theirs = ForecasterRecursive(regressor, lags=12)
    theirs.fit(y)
    steps = [timed(lambda m=m: m.predict(h), 3)[0] / h for m in (ours, theirs)]
    times = {"One step, 100 centers (peer: skforecast, Nystroem + Ridge)": steps}
    states = rc.datasets.lorenz(N_FITTED)
    states = (states - states.mean(axis=0)) / states.std(axis=0)
    noisy = states + 0.02 * np.random.default_rng(0).normal(size=states.shape)
    tasks = {"full state": states, "one coordinate": states[:, :1], "noise": noisy}
    for label, values in tasks.items():
        model = rc.RBFForecaster(joint=values.shape[1] > 1)
        times[f"Automatic fit, Lorenz, {label} (peer: reservoirpy search)"] = [
            timed(lambda m=model, v=values: m.fit(pd.DataFrame(v)), 2)[0],
            timed(lambda v=values: search_reservoirs(v), 2)[0],
        ]
    return [[work, *map(duration, t), t[1] / t[0]] for work, t in times.items()]


def main():
    parts = ["attractors", "gilpin", "classics", "speed"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="without it, two parts are skipped")
    parser.add_argument("--every", type=int, default=1, help="use every Nth system")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments, rows = parser.parse_args(), []
    for part, make_rows in [("attractors", attractor_rows), ("gilpin", gilpin_rows)]:
        if arguments.data and part in arguments.only:
            rows += make_rows(arguments.data / "chaos", arguments.every)
    if "classics" in arguments.only:
        rows += classic_rows()
    if rows:
        print_table(HEADER, rows)
    if "speed" in arguments.only:
        print_table(["Work", "RBF", "Peer", "Times faster"], speed_rows())


if __name__ == "__main__":
    main()
