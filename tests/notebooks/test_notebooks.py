"""The lessons run, and are committed in a state that reads well on the web."""

import os
import re
import sys
from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")

FOLDER = Path(__file__).parents[2] / "notebooks"
every_lesson = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem
)
pytestmark = pytest.mark.notebooks


def check_outputs(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
    for output in outputs:
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        assert not re.search(r"\r|site-packages|/(home|Users|tmp)/", text), text


@every_lesson
def test_runs_without_a_warning(path, data_file, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    if re.search(r'load\("(titanic|sms_spam|movie_reviews)"\)', code):
        monkeypatch.setenv("BAYESNB_DATA", str(data_file("originals")))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # so that the kernel draws inline

    client = nbclient.NotebookClient(
        notebook,
        timeout=600,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": tmp_path}},
    )
    # A "python3" kernel that the user installed may belong to another environment.
    client.create_kernel_manager().kernel_spec.argv[0] = sys.executable
    client.execute(cleanup_kc=True)

    check_outputs(notebook)
    if os.environ.get("BAYESNB_SAVE_NOTEBOOKS"):
        nbformat.write(notebook, path)


@every_lesson
def test_is_committed_whole_and_small(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    check_outputs(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not any("execution" in cell.metadata for cell in notebook.cells)
    assert path.stat().st_size < 320_000


def test_the_readme_lists_every_lesson():
    listed = re.findall(r"\]\((\w+\.ipynb)\)", (FOLDER / "README.md").read_text("utf-8"))
    assert listed == sorted(path.name for path in FOLDER.glob("*.ipynb"))


@every_lesson
def test_every_exercise_has_a_folded_answer(path):
    heading, _, body = nbformat.read(path, as_version=4).cells[-1].source.partition("\n")
    exercises = re.split(r"^(?:\*\*)?\d+\.(?:\*\*)? ", body, flags=re.MULTILINE)[1:]
    assert heading == "## Exercises"
    assert exercises
    for exercise in exercises:
        assert re.search(r"<details><summary>Answer</summary>\n\n.+\n\n</details>", exercise, re.S)
