"""The tour notebook runs from top to bottom, and its pictures show."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

TOUR = Path(__file__).parents[2] / "examples" / "tour.ipynb"


def test_the_tour_is_kept_without_outputs():
    notebook = nbformat.read(TOUR, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)


def test_the_tour_runs_and_shows_each_result(tmp_path):
    notebook = nbformat.read(TOUR, as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}

    assert outputs["values"][0].text == "16.0 16.0 -16.0\n"
    for cell, word in [("draw", "loss"), ("network", "δ"), ("marked", "first wrong")]:
        assert word in outputs[cell][-1].data["image/svg+xml"]
    assert {"text/latex", "text/markdown", "text/html"} & outputs["explain"][-1].data.keys()
    assert "z_h is the first wrong gradient" in outputs["check"][0].text
    assert "The gradient of a" in (tmp_path / "output" / "steps.html").read_text(encoding="utf-8")
    assert not any(each.get("name") == "stderr" for cell in outputs.values() for each in cell)
