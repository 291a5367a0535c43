"""Saved models load unchanged, and other files are refused."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import rbfcast as rc

FIXTURES = Path(__file__).parent / "version-1"
AIRLINE = rc.datasets.load("airline")
FIRMS = rc.datasets.load("grunfeld")
SEATBELTS = rc.datasets.load("seatbelts").astype({"law": str})
HOURS = pd.date_range("2021-03-24", periods=144, freq="h", tz="Europe/Paris")
CASES = {
    "direct": ({"method": "direct", "bounds": (0, np.inf)}, AIRLINE),
    "iterated": ({"lags": np.array([1, 2, 12]), "freq": AIRLINE.index.freq}, AIRLINE),
    "chaos": ({}, rc.datasets.logistic_map(200)),
    "joint": ({"joint": True}, rc.datasets.henon(200)),
    "short": ({"method": "iterated"}, [1.0, 2.0]),
    "periods": ({}, AIRLINE.to_period()),
    "zone": ({}, AIRLINE.set_axis(HOURS)),
    "working days": ({}, AIRLINE.set_axis(pd.bdate_range("2020", periods=144))),
    "panel": ({}, FIRMS),
    "categorical ids": ({}, FIRMS.astype({"unique_id": "category"})),
    "tuple ids": ({}, pd.DataFrame({("a", 1): AIRLINE, ("a", 2): AIRLINE + 9})),
}


@pytest.fixture
def path(tmp_path):
    rc.RBFForecaster().fit(AIRLINE[:36]).save(tmp_path / "model.rbf")
    return tmp_path / "model.rbf"


def assert_survives(model, path, X=None):
    model.save(path)
    loaded = rc.load(path)
    for ask in (lambda m: m.predict(5, X, level=80), lambda m: m.simulate(5, 3, X)):
        assert_frame_equal(ask(loaded), ask(model), check_exact=True)
    assert loaded.summary() == model.summary()
    return loaded


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = change(members["model.json"].decode())
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_model_predicts_identically(case, path):
    options, y = CASES[case]
    assert_survives(rc.RBFForecaster(**options).fit(y), path)


@pytest.mark.parametrize("method", ["direct", "iterated"])
def test_a_loaded_model_keeps_its_regressors_and_can_be_updated(method, path):
    y, X = SEATBELTS["drivers"][:-5], SEATBELTS
    model = rc.RBFForecaster(method).fit(y[:-3], X)
    loaded = assert_survives(model, path, X)
    assert_frame_equal(*(m.update(y, X).predict(5, X) for m in (loaded, model)))


@pytest.mark.parametrize(
    "name", ["RBFRegressor", "IncrementalRBFRegressor", "GradientRBFRegressor"]
)
def test_the_packages_own_networks_are_saved(name, path):
    model = rc.RBFForecaster(lags=3, network=getattr(rc, name)()).fit(AIRLINE[:60])
    assert repr(assert_survives(model, path)) == repr(model)


def test_a_third_party_network_is_refused_and_the_old_file_kept(path):
    before = path.read_bytes()
    with pytest.raises(rc.DataError, match=r"not Ridge.*pickle"):
        rc.RBFForecaster(lags=3, network=Ridge()).fit(AIRLINE).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["direct", "iterated", "regressors"])
def test_version_1_files_still_give_their_forecasts(name):
    X = SEATBELTS if name == "regressors" else None
    expected = pd.read_csv(FIXTURES / f"{name}.csv", index_col=0)
    result = rc.load(FIXTURES / f"{name}.rbf").predict(6, X=X, level=80)

    assert list(result.index.astype(str)) == list(expected.index.astype(str))
    assert_allclose(result, expected, rtol=1e-4)


def test_a_file_is_json_and_plain_arrays(path):
    with np.load(path, allow_pickle=False) as archive:
        description = json.loads(archive["model.json"])
        kinds = {archive[name].dtype.kind for name in archive if name != "model.json"}
    assert (description["format"], description["version"]) == ("rbfcast-model", 1)
    assert kinds <= set("biuf")


def test_a_truncated_or_damaged_file_is_refused(path):
    whole = path.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (b"", whole[:100], whole[:middle], whole[:-1], flipped):
        path.write_bytes(content)
        with pytest.raises(rc.DataError, match="truncated or damaged"):
            rc.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: AIRLINE.to_csv(path),
        lambda path: AIRLINE.to_pickle(path),
        lambda path: AIRLINE.to_excel(path, engine="openpyxl"),
        lambda path: rewrite(path, lambda text: text.replace('"Panel"', '"Popen"')),
        lambda path: rewrite(path, lambda text: text.replace("rbfcast-", "other-")),
        lambda path: rewrite(
            path, lambda text: text + " " * 10**6, zipfile.ZIP_DEFLATED
        ),
    ],
)
def test_a_foreign_file_is_refused(write, path):
    write(path)
    with pytest.raises(rc.DataError, match="not an rbfcast model file"):
        rc.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda text: text.replace('"version": 1', '"version": 2'))
    with pytest.raises(rc.DataError, match=r"version 2.*Upgrade"):
        rc.load(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(rc.DataError, match=r"Cannot read .*absent"):
        rc.load(tmp_path / "absent.rbf")
