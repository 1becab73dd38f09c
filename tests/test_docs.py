"""Every example in the README, the docs and the notebooks runs, and prints what it says."""

import csv
import io
import re
import shlex
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import nbformat
import pytest

from docs.tutorials.make_notebooks import cells_of
from tests.paper_twin import error_after_adam

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCKS = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^print\(.*\)  # (?!the )(.*)$", re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCKS.search(text_of(p))], ids=lambda page: page.name
)
def test_examples(page, ibm, liegen, capsys, monkeypatch):
    if "import torch" in text_of(page):
        pytest.importorskip("torch")
    shutil.copytree(ROOT / "experiments", "experiments")
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    names = {}
    for language, code in BLOCKS.findall(text_of(page)):
        if language == "python":
            exec(code, names)
            assert set(OUTPUT.findall(code)) <= set(capsys.readouterr().out.splitlines())
        for command in (
            shlex.split(line, comments=True) for line in code.splitlines() if language == "sh"
        ):
            if command[0] == "liegen" and command[1] != "reproduce":  # That has a test of its own.
                status, output = liegen(*command[1:])
                assert status == 0, output


def test_reproduce_agrees_with_an_independent_numpy_run(liegen):
    status, output = liegen("reproduce", "--out", "results")
    assert status == 0 and "The paper's ordering is the optimiser's" in output
    assert "11 of 11" in output
    rows = list(csv.DictReader(text_of(Path("results/spectrum-matching/results.csv")).splitlines()))
    errors = {(r["arm"], int(r["seed"]), float(r["max_eigenvalue"])): r["test_rmse"] for r in rows}
    assert len(errors) == 60
    for seed, top in product((0, 9), (0.1, 1.0, 10.0)):
        twin = error_after_adam(seed, top)
        assert float(errors["paper", seed, top]) == pytest.approx(twin, rel=1e-4)


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/tutorials/*.md")), ids=lambda p: p.stem)
def test_notebooks_are_the_tutorials_with_their_output(page):
    """`test_examples` runs their code. docs/tutorials/make_notebooks.py writes them anew."""
    cells = nbformat.read(ROOT / "notebooks" / f"{page.stem}.ipynb", 4).cells
    assert [cell.source for cell in cells] == [cell.source for cell in cells_of(page)]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert set(OUTPUT.findall(text_of(page))) <= set(printed.splitlines())
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_the_api_reference_has_every_public_name():
    stub = text_of(ROOT / "qiskit_liegen" / "__init__.pyi")
    public = set(re.findall(r" as (\w+)$", stub, re.MULTILINE)) - {"plots"}
    listed = re.findall(r"^::: qiskit_liegen\.(\w+)$", text_of(ROOT / "docs/api.md"), re.MULTILINE)
    assert set(listed) == public


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([\w./-]+)[#)]", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_importing_loads_nothing_heavy():
    script = "import sys, qiskit_liegen as lg; lg.analyze, lg.fit; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"matplotlib", "qiskit_aer", "qiskit_ibm_runtime", "jinja2", "distributed"}


def test_imports_point_up_the_layers():
    order = re.findall(r"^\| `(\w+)/`", text_of(ROOT / "docs" / "architecture.md"), re.MULTILINE)
    assert len(order) == 16
    for rank, folder in enumerate(order):
        for file in (ROOT / "qiskit_liegen" / folder).rglob("*.py"):
            assert not set(re.findall(r"from qiskit_liegen\.(\w+)", text_of(file))) & set(
                order[rank + 1 :]
            ), file
