import json
import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn import naive_bayes
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import bayesnb as bnb
from tests.families.table import every_family

METHODS = ["mle", "map", "mean", "posterior"]
FOLDS = ms.StratifiedKFold(4, shuffle=True, random_state=1)
TEXTS = ["win money now", "lunch at noon", "free money here", "see you at lunch"] * 5
SPAM = ["spam", "ham"] * 10


@pytest.fixture(scope="module")
def iris():
    return bnb.datasets.load("iris")


@pytest.fixture(scope="module")
def weather():
    return bnb.datasets.load("weather")


@pytest.fixture(scope="module")
def result(iris):
    return bnb.compare(bnb.NaiveBayes(), *iris, FOLDS)


def out_of_fold(model, X, y, **options):
    return ms.cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba", **options)


def test_scores_are_those_of_scikit_learn(result, iris):
    peers = {"mle": naive_bayes.GaussianNB(var_smoothing=0), "majority": DummyClassifier()}
    for name, peer in peers.items():
        found = ms.cross_validate(peer, *iris, cv=FOLDS, scoring=["accuracy", "neg_log_loss"])
        row = result.table.loc[name]
        assert row.accuracy == pytest.approx(found["test_accuracy"].mean())
        assert row.accuracy_sd == pytest.approx(found["test_accuracy"].std(ddof=1))
        assert row.log_loss == pytest.approx(-found["test_neg_log_loss"].mean())
    tree = ms.cross_val_score(DecisionTreeClassifier(random_state=0), *iris, cv=FOLDS)
    assert result.table.loc["tree", "accuracy"] == pytest.approx(tree.mean(), abs=0.015)


def test_brier_and_calibration_error_follow_their_definitions(result, iris):
    p, truth = result.predictions["posterior"].to_numpy(), pd.get_dummies(iris[1]).to_numpy()
    brier = [((p - truth)[test] ** 2).sum(axis=1).mean() for _, test in FOLDS.split(*iris)]
    rows = pd.DataFrame({"top": p.max(axis=1), "hit": truth[range(150), p.argmax(axis=1)]})
    bins = rows.groupby(np.minimum(rows.top // 0.1, 9)).sum()
    assert result.table.loc["posterior", "brier"] == pytest.approx(np.mean(brier))
    assert result.table.loc["posterior", "ece"] == pytest.approx(
        (bins.top - bins.hit).abs().sum() / 150
    )


def test_titanic_gives_the_published_accuracy(data_file):
    X = pd.read_csv(data_file("titanic_engineered.csv"))
    y, cv = X.pop("Survived"), ms.KFold(10, shuffle=True, random_state=0)
    table = bnb.compare(bnb.GaussianNB(), X, y, cv, methods=["mle"]).table
    assert round(100 * table.loc["mle", "accuracy"], 2) == 78.78  # in Minsuk Heo's notebook


@every_family
def test_each_row_is_that_model_refitted_in_each_fold(case):
    X, y = case.data(rows=60)
    found = bnb.compare(bnb.NaiveBayes(case.family), X, y, FOLDS).predictions
    for method in METHODS:
        model = bnb.NaiveBayes(case.family, method=method)
        np.testing.assert_allclose(found[method], out_of_fold(model, X, y), atol=1e-12)
    model = bnb.NaiveBayes(case.family, calibrate=True, random_state=0)
    np.testing.assert_allclose(found["calibrated"], out_of_fold(model, X, y), atol=1e-9)


@pytest.mark.parametrize("calibrate", [0.5, "temperature"])
def test_the_models_own_calibration_makes_the_calibrated_row_only(calibrate, iris, result):
    model = bnb.NaiveBayes(method="map", calibrate=calibrate, random_state=0)
    found = bnb.compare(model, *iris, FOLDS).predictions
    np.testing.assert_allclose(found["calibrated"], out_of_fold(model, *iris), atol=1e-9)
    np.testing.assert_allclose(found["map"], result.predictions["map"])


def test_an_infinite_loss_is_shown_with_its_rows(weather):
    result = bnb.compare(bnb.CategoricalNB(alpha=1), *weather, ms.LeaveOneOut())
    # Only one "no" day is cool and only one has normal humidity, and it is the same day.
    assert result.table.loc["mle", ["log_loss", "zero_rows"]].tolist() == [np.inf, 1]
    assert "inf (1 row)" in str(result)
    written = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert written["table"]["mle"]["log_loss"] == "Infinity"


def test_ties_and_priors_are_explained(weather):
    model = bnb.CategoricalNB(alpha=1, class_prior="empirical")
    own, same = (bnb.compare(model, *weather, FOLDS, same_prior=flag) for flag in (False, True))
    assert any(note.startswith("map and mean tie: MAP's prior") for note in own.notes)
    assert any(note.startswith("mean and posterior tie") for note in own.notes)
    assert "Dirichlet(alpha=2)" in own.priors["map"] and "Dirichlet(alpha=1)" in own.priors["mean"]
    assert same.priors["map"] == same.priors["mean"]
    assert not any(note.startswith("map and mean tie:") for note in same.notes)
    model = bnb.CategoricalNB(prior=bnb.Dirichlet(2), class_prior="empirical")
    np.testing.assert_allclose(same.predictions["posterior"], out_of_fold(model, *weather))


def test_parameters_are_each_methods_own(weather):
    parameters = bnb.compare(bnb.CategoricalNB(alpha=1), *weather).parameters
    assert parameters.loc["p", "no", "outlook=overcast"].tolist() == pytest.approx(
        [0, 1 / 8, 1 / 8]
    )


def test_a_method_that_does_not_exist_is_set_aside_with_the_reason(iris):
    X, y = (part.iloc[np.r_[0:4, 50:54]] for part in iris)
    result = bnb.compare(bnb.GaussianNB(prior="flat"), X, y, 4)
    assert result.table.loc["posterior"].drop(["zero_rows", "floor_rows", "prior"]).isna().all()
    assert "improper" in result.notes[0]
    assert any(note.startswith("mle and map tie") for note in result.notes)
    with pytest.raises(ValueError, match="improper"):
        bnb.compare(bnb.GaussianNB(prior="flat"), X, y, 4, methods=["tree", "posterior"])


def test_groups_are_never_split():
    # The label follows from the group alone, so only a leak could predict it.
    groups = np.repeat(np.arange(20), 5)
    X, y = pd.DataFrame({"who": groups.astype(str)}), groups % 2
    assert bnb.compare(bnb.NaiveBayes(), X, y, 5).table.accuracy["posterior"] == 1
    for cv in 5, ms.LeaveOneGroupOut():
        assert bnb.compare(bnb.NaiveBayes(), X, y, cv, groups=groups).table.accuracy["map"] <= 0.5


def test_a_weight_is_so_many_copies_of_a_row(iris):
    (X, y), weights = iris, np.arange(150) % 3
    fold, copies = np.arange(150) % 4, np.repeat(np.arange(150), weights)
    options = {
        "methods": ["majority", *METHODS],
        "extra": [naive_bayes.GaussianNB(var_smoothing=0)],
    }
    model, cv = bnb.NaiveBayes(), ms.PredefinedSplit
    weighted = bnb.compare(model, X, y, cv(fold), sample_weight=weights, **options)
    repeated = bnb.compare(model, X.iloc[copies], y.iloc[copies], cv(fold[copies]), **options)
    pd.testing.assert_frame_equal(weighted.table, repeated.table)
    assert weighted.predictions["map"][weights == 0].isna().all(axis=None)


def test_extra_models_are_scored_on_the_same_folds(iris):
    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    extra = {"logistic": logistic, "ridge": RidgeClassifier(), "bins": bnb.NaiveBayes(bnb.Binned())}
    result = bnb.compare(bnb.NaiveBayes(), *iris, FOLDS, extra=extra)
    for name, model in extra.items():
        expected = ms.cross_val_score(model, *iris, cv=FOLDS).mean()
        assert result.table.accuracy[name] == pytest.approx(expected)
    np.testing.assert_allclose(result.predictions["logistic"], out_of_fold(logistic, *iris))
    assert np.isnan(result.table.log_loss["ridge"]) and "ridge" not in result.predictions
    assert "logistic - posterior" in str(result)


def test_a_pipeline_is_refitted_in_each_fold():
    ours = make_pipeline(CountVectorizer(), bnb.MultinomialNB(alpha=1))
    peer = make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB())
    found = bnb.compare(ours, TEXTS, SPAM, FOLDS).predictions["map"]
    np.testing.assert_allclose(found, out_of_fold(peer, TEXTS, SPAM))


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda X: X.to_dict("list")])
def test_raw_frames_of_any_library(convert):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(40) < 0.2, np.nan, rng.normal(3 * y)),
            "kind": np.where(rng.random(40) < 0.2, None, rng.choice(["a", "b", "c"], 40)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 40), "D"),
            "note": TEXTS * 2,
        }
    )
    model = bnb.NaiveBayes({"note": bnb.Text()})
    expected = bnb.compare(model, X, y, 3).table
    assert expected.notna().all(axis=None) and expected.accuracy["tree"] > 0.9
    pd.testing.assert_frame_equal(bnb.compare(model, convert(X), y, 3).table, expected)


@pytest.mark.parametrize("model", [bnb.MultinomialNB(), bnb.BernoulliNB(), bnb.ComplementNB()])
def test_wide_sparse_rows_score_as_dense_ones(model):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = rng.poisson(0.1, (60, 300))
    X[:, 250] = 5 * y
    dense, thin = (bnb.compare(model, form(X), y, 3) for form in (np.array, sparse.coo_matrix))
    pd.testing.assert_frame_equal(dense.table, thin.table, atol=1e-5)
    assert thin.table.accuracy["tree"] == 1 and "most telling" in " ".join(thin.notes)


def test_the_tree_ignores_units_and_origins(iris):
    (X, y), options = iris, {"methods": ["tree"]}
    tables = [bnb.compare(bnb.NaiveBayes(), Z, y, **options).table for Z in (X, X / 1e9, X + 1e9)]
    assert np.ptp([table.accuracy["tree"] for table in tables]) < 0.015


def test_tiny_tables_and_rare_classes():
    result = bnb.compare(bnb.NaiveBayes(), [[0.1], [0.3], [2.2], [2.5], [2.1], [9]], list("aabbbc"))
    assert result.folds.n_test.tolist() == [2] * 24
    assert result.table.zero_rows["mle"] == 1 and np.isfinite(result.table.log_loss["posterior"])
    assert any("no training rows of: c" in note for note in result.notes)


def test_a_seed_fixes_the_result_and_the_model_stays_unfitted(iris):
    model = bnb.NaiveBayes()
    a, b, c = (bnb.compare(model, *iris, 3, random_state=seed) for seed in (1, 1, 2))
    assert str(a) == str(pickle.loads(pickle.dumps(b))) != str(c)
    assert not hasattr(model, "fitted_") and model.random_state is None


def test_names_stay_text_and_columns_line_up(iris):
    X = iris[0].set_axis(["꽃받침 길이", "<b>[red]$x$", "a\x1b[2J\nb", "긴 이름 " * 20], axis=1)
    y = iris[1].map({"setosa": "부채붓꽃", "versicolor": "b", "virginica": "c"})
    result = bnb.compare(bnb.NaiveBayes(), X, y, 3, extra={"최근접": KNeighborsClassifier()})

    def width(line):
        return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)

    text = str(result)
    assert max(map(width, text.splitlines())) < 80
    assert len(set(map(width, text.split("\n\n")[2].splitlines()[1:]))) == 1
    assert "<b>[red]$x$" in text and "\x1b" not in text
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_progress_goes_to_standard_error_and_only_if_wanted(iris, capsys):
    bnb.compare(bnb.NaiveBayes(), *iris, 2)
    assert capsys.readouterr() == ("", "")
    bnb.compare(bnb.NaiveBayes(), *iris, 2, progress=True)
    out, err = capsys.readouterr()
    assert not out and "compare" in err


def test_a_warning_comes_once(iris):
    with pytest.warns(UserWarning, match="above binarize") as caught:
        bnb.compare(bnb.BernoulliNB(), *iris, 3)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": LogisticRegression()}, "must be a bayesnb model"),
        ({"cv": 1}, "2 or more folds"),
        ({"cv": []}, "no fold"),
        ({"groups": [1, 2]}, "each of the 150 rows"),
        ({"groups": [1] * 150}, "one group"),
        ({"y": ["a"] * 150}, "only the class 'a'"),
        ({"methods": ["bayes"]}, "methods must be"),
        ({"extra": {"map": RidgeClassifier()}}, "Rename"),
        ({"extra": [RidgeClassifier]}, "must map names to classifiers"),
        ({"extra": [KNeighborsClassifier()], "sample_weight": 2}, "takes no sample_weight"),
        ({"model": bnb.PoissonNB(), "X": 100 - np.arange(150)[:, None]}, "holds -1 in row 101"),
    ],
)
def test_bad_input_is_explained(options, message, iris):
    with pytest.raises((TypeError, ValueError), match=message):
        bnb.compare(**{"model": bnb.NaiveBayes(), "X": iris[0], "y": iris[1]} | options)


def test_a_misplaced_model_gets_a_short_error(iris):
    with pytest.raises(TypeError, match=r"first argument.*of type DataFrame\.$"):
        bnb.compare(*iris, bnb.NaiveBayes())
    with pytest.raises(TypeError, match="Add parentheses"):
        bnb.compare(bnb.NaiveBayes, *iris)


def test_a_series_of_class_shares_is_described_as_a_mapping():
    model = bnb.NaiveBayes(class_prior=pd.Series({"no": 0.4, "yes": 0.6}))
    priors = bnb.compare(model, *bnb.datasets.load("weather"), methods="mle").priors
    assert priors == {"mle": "none; classes: {'no': 0.4, 'yes': 0.6}"}


def test_a_study_takes_any_seed_that_a_model_takes():
    X, y = bnb.datasets.load("iris")
    result = bnb.compare(bnb.GaussianNB(), X, y, 2, methods=["tree", "map"], random_state=2**40)
    assert (result.table["accuracy"] > 0.8).all()


def test_a_missing_label_is_not_met_with_advice_that_a_study_cannot_take():
    X, y = bnb.datasets.load("iris")
    with pytest.raises(ValueError, match=r"row 3, but a study needs .* have none\.$"):
        bnb.compare(bnb.NaiveBayes(unlabelled="skip"), X, y.where(y.index != 3))
