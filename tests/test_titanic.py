"""The Titanic lesson's figures, from the lesson's own cells."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

LESSON = Path(__file__).parents[1] / "notebooks/04_titanic.ipynb"
FOLDS = KFold(10, shuffle=True, random_state=0)


@pytest.fixture(scope="module")
def lesson(data_file):
    """The variables that the lesson leaves behind."""
    cells = json.loads(LESSON.read_text("utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    variables = {}
    with pytest.MonkeyPatch.context() as patch, plt.rc_context():
        patch.setenv("BAYESNB_DATA", str(data_file("originals/titanic.csv").parent))
        patch.setattr(plt, "show", plt.close)
        exec(compile(code, LESSON.name, "exec"), variables)
    return variables


def test_the_engineered_table_is_rebuilt_from_the_raw_one(lesson, data_file):
    published = pd.read_csv(data_file("titanic_engineered.csv")).drop(columns="Survived")
    pd.testing.assert_frame_equal(lesson["engineered"], published, check_dtype=False)


def test_the_engineered_table_gives_its_published_accuracy(lesson):
    peer = cross_val_score(GaussianNB(), lesson["engineered"], lesson["y"], cv=FOLDS).mean()
    assert lesson["engineered_accuracy"] == pytest.approx(peer)
    assert lesson["engineered_accuracy"] == pytest.approx(0.7878, abs=5e-5)  # Minsuk Heo's figure


def test_the_declared_model_reaches_81_per_cent(lesson):
    table = lesson["prepare"](lesson["X"])
    accuracy = cross_val_score(lesson["ours"], table, lesson["y"], cv=FOLDS).mean()
    assert lesson["declared_accuracy"] == accuracy >= 0.81


def test_its_lead_holds_on_other_folds(lesson):
    by_seed = lesson["by_seed"]
    assert by_seed["ours"].mean() >= 0.81
    assert by_seed["ours"].min() > by_seed["engineered"].max()
