"""The manual's examples and the notebooks run, and the reference leaves nothing out."""

import re
import warnings
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import opinionlab
from opinionlab import example_reviews, validation

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
NOTEBOOKS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.name[0] in "23457"))
    for path in sorted(ROOT.glob("notebooks/*.ipynb"))
]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
OUTPUT = re.compile(r"^```text\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if EXAMPLE.search(text(page))])
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("opinionlab.estimators.topics.length.MAX_SAMPLING", 0)
    example_reviews("products", real=False)[:600].to_csv("reviews.csv", index=False)
    namespace = {"__name__": "example"}
    for example in EXAMPLE.findall(text(page)):
        exec(compile(example, page, "exec"), namespace)
    printed = capsys.readouterr().out
    for shown in OUTPUT.findall(text(page)):
        assert shown in printed


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere_and_no_table_is_empty(page):
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text(page)):
        assert (PAGES[page].parent / link).exists()
    assert not re.search(r"<!-- table: \S+ -->\s*<!-- /table -->", text(page))


def test_the_reference_names_every_public_method_and_setting():
    named = set(re.findall(r"\w+", text("api.md")))
    wanted = {*opinionlab.__all__, *validation.__all__}
    for kind in (opinionlab.BiLJST, opinionlab.TLCM):
        ours = [base for base in kind.__mro__ if base.__module__.startswith("opinionlab")]
        wanted |= {
            name for base in ours for name in vars(base) if not name.startswith(("_", "set_"))
        }
        wanted |= set(kind().get_params())
    assert wanted - named == set()


@pytest.mark.parametrize("path", NOTEBOOKS)
def test_a_notebook_is_stored_with_pictures_and_runs_without_the_real_data(
    path, tmp_path, monkeypatch
):
    notebook = nbformat.read(path, 4)
    assert any(
        "image/png" in out.get("data", {})
        for cell in notebook.cells
        for out in cell.get("outputs", [])
    )
    monkeypatch.setenv("OPINIONLAB_DATA", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND")
    with warnings.catch_warnings(action="ignore"):  # Jupyter's own deprecations.
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    if any("example_reviews" in cell.source for cell in notebook.cells):
        assert "simulated" in str([cell.get("outputs") for cell in notebook.cells])
