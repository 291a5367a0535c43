"""Every example and every code block of the manual runs."""

import importlib.util
import re
import runpy
import shlex
from pathlib import Path

import pytest

from rbfcast import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTIONAL = ("dask", "polars", "sktime", "statsforecast")


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines()
    return [shlex.split(s, comments=True) for s in lines if s.startswith("rbfcast ")]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name
)
def test_example_draws_its_figure(path, tmp_path):
    runpy.run_path(str(path), run_name="__main__")

    assert list(tmp_path.glob("*.png"))


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") or commands(p)],
    ids=lambda p: p.name,
)
def test_page_runs_from_top_to_bottom(page):
    absent = [name for name in OPTIONAL if not importlib.util.find_spec(name)]
    namespace = {}
    for block in blocks(page, "python"):
        if not any(
            re.search(rf"(from|import) [\w.]*\b{name}\b", block) for name in absent
        ):
            exec(compile(block, page.name, "exec"), namespace)
    for words in commands(page):
        assert cli.main(words[1:]) == 0, shlex.join(words)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))

    assert [link for link in links if not (page.parent / link).exists()] == []
