"""The page is whole, small, inert and readable."""

import html
import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import rbfcast as rc

MARKUP = "<script>alert(1)</script> $x^$ & " + "w" * 80
SECTIONS = "leaderboard backtests steps coverage residuals ahead settings notes"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
--disable-background-networking --disable-component-update --dump-dom"""
# Headless windows have a minimum width, so each width gets a frame instead.
PROBE = """<script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, frame => {
  const page = frame.document, images = Array.from(page.images);
  return {
    overflow: page.documentElement.scrollWidth - frame.innerWidth,
    broken: images.filter(image => !image.naturalWidth).length,
    smallest: Math.min(...images.map(image => image.width)),
    verdict: page.getElementById("verdict").innerText,
  };
}));
</script>"""


def walks(n_series):
    steps = np.random.default_rng(0).normal(size=(30, n_series))
    return pd.DataFrame(steps.cumsum(axis=0))


@pytest.fixture(scope="module")
def result():
    y = rc.datasets.load("airline").rename(MARKUP)
    models = {"RBF": "RBF", "_<b>$x^$": "Theta", "broken": lambda y, h: float(MARKUP)}
    return rc.compare(y, 12, 3, models)


@pytest.fixture(scope="module")
def page(result):
    return result.to_html()


def test_the_page_has_every_section_and_loads_nothing(result, page):
    assert re.findall(r'<section id="(\w+)"', page) == SECTIONS.split()
    assert result.verdict in html.unescape(page)
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}


def test_names_and_reasons_stay_text(page):
    assert "<script" not in page
    assert "<b>" not in page
    assert f"Forecast comparison: {MARKUP}" in html.unescape(page)
    assert "broken failed: ValueError" in page
    images = [b64decode(data) for data in re.findall(r'base64,([^"]+)', page)]
    text = "".join("".join(ElementTree.fromstring(svg).itertext()) for svg in images)
    assert "_<b>$x^$" in text


def test_a_thousand_series_make_a_small_page(tmp_path):
    result = rc.compare(walks(1_000), 3, 3, ["Naive", lambda y, h: [y.mean()] * h])

    result.to_html(tmp_path / "report.html")

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page) < 400_000
    assert page.count("<tr") < 40


def test_a_notebook_gets_a_page_even_if_every_model_failed():
    result = rc.compare(walks(2), 1, 1, [lambda y, h: 1 / 0], level=None)

    frame = result._repr_html_()

    assert frame.startswith("<iframe")
    assert "No model could forecast" in frame


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_a_browser_shows_it_whole_on_a_phone_and_a_desktop(result, page, tmp_path):
    frames = [
        f'<iframe width={w} srcdoc="{html.escape(page)}"></iframe>' for w in (360, 1280)
    ]
    probe = tmp_path / "probe.html"
    probe.write_text("<meta charset=utf-8>" + "".join(frames) + PROBE, encoding="utf-8")
    flags = FLAGS.split()
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [
        BROWSER,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        probe.as_uri(),
    ]

    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout

    views = json.loads(html.unescape(re.search("<body>(.*)</body>", dom.decode())[1]))
    assert len(views) == 2
    for view in views:
        assert view["overflow"] <= 0
        assert view["broken"] == 0
        assert view["smallest"] > 300
        assert view["verdict"] == result.verdict
