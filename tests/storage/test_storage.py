import contextlib
import datetime
import io
import json
import pickle
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bayesnb as bnb
from bayesnb.storage import archive
from tests.families.table import every_family, every_method


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bnb"


def reopened(model, path, **options):
    model.save(path)
    return bnb.load(path, **options)


def mixed_frame():
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    X = pd.DataFrame(
        {
            "키": rng.normal(y),
            "level": np.array(["a", 1, 2.5, b"x", datetime.date(2020, 1, 1)], object)[y + y % 2],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(y + rng.random(60), "D"),
            "visits": rng.poisson(1 + y),
            "note": [f"좋다 word{k + rng.integers(2)}" for k in y],
            "same": 1.0,
            7: rng.random(60) < 0.5,
        }
    )
    return X, np.array(["가", "나", "다"])[y]


FEATURES = {"visits": bnb.Poisson(bnb.Gamma(2, 1)), "note": bnb.Text(), "level": bnb.Categorical()}


@every_family
@every_method
def test_a_loaded_model_predicts_and_learns_on_as_before(case, method, path):
    X, y = case.data(missing=0.1)
    model = bnb.NaiveBayes(case.family, method=method).fit(X[:30], y[:30])
    loaded = reopened(model, path)
    assert loaded.get_params() == model.get_params()
    assert loaded.prior_ == model.prior_
    assert_array_equal(loaded.predict_joint_log_proba(X), model.predict_joint_log_proba(X))
    for each in model, loaded:
        each.partial_fit(X[30:], y[30:])
    assert_array_equal(loaded.predict_joint_log_proba(X), model.predict_joint_log_proba(X))


def test_names_levels_and_labels_keep_their_types(path):
    X, y = mixed_frame()
    shares = pd.Series({"다": 0.5, "가": 0.25, "나": 0.25})
    model = bnb.NaiveBayes(FEATURES, class_prior=shares, random_state=np.random.default_rng(0))
    loaded = reopened(model.fit(X, y), path)
    assert (loaded.features_, loaded.prior_) == (model.features_, model.prior_)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


def test_a_preset_comes_back_as_itself_and_equal_models_make_equal_files(path):
    X, y = bnb.datasets.load("iris")
    model = bnb.GaussianNB(prior=bnb.GaussianNB().fit(X, y).prior_).fit(X, y)
    loaded, first = reopened(model, path), path.read_bytes()
    assert type(loaded) is bnb.GaussianNB
    assert_array_equal(loaded.theta_, model.theta_)
    loaded.save(path)
    assert path.read_bytes() == first


def test_a_function_is_stored_by_name_and_must_be_handed_back(path):
    def by_comma(text):
        return text.split(",")

    model = bnb.NaiveBayes(bnb.Text(tokenizer=by_comma)).fit(["a b,c", "d,e f"], [0, 1])
    with pytest.raises(ValueError, match=r"'by_comma'.*functions="):
        reopened(model, path)
    assert bnb.load(path, functions=[by_comma]).predict(["e f"]) == [1]


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    path.write_bytes(b"precious")
    monkeypatch.setattr(np, "save", lambda *args, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bnb.GaussianNB().fit(*bnb.datasets.load("iris")).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"precious"]


def rewrite(path, change):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.fixture
def saved(path):
    bnb.NaiveBayes(FEATURES).fit(*mixed_frame()).save(path)
    return path


def test_foreign_truncated_newer_and_oversized_files_are_told_apart(saved, monkeypatch):
    def fails_with(content, message):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            bnb.load(saved)

    whole = saved.read_bytes()
    np.savez(npz := io.BytesIO(), a=np.ones(3))
    for foreign in b"", b"a,b\n1,2\n", pickle.dumps({"a": 1}), npz.getvalue():
        fails_with(foreign, "not a bayesnb model")
    fails_with(whole[: len(whole) // 2], "truncated or damaged")
    fails_with(whole.replace(np.float64(20).tobytes(), np.float64(21).tobytes()), "damaged")

    def bump(members):
        members["model.json"] = json.dumps(json.loads(members["model.json"]) | {"version": 99})

    saved.write_bytes(whole)
    rewrite(saved, bump)
    fails_with(saved.read_bytes(), "version 99.*Upgrade")
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 1000)
    fails_with(whole, "too large")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda a: np.concatenate([a, a, a, a]),
        lambda a: np.concatenate([a] * 7, axis=-1),
        lambda a: a.astype(np.float32),
        lambda a: a * np.nan,
        lambda a: a.astype(object),
    ],
)
def test_a_file_with_any_one_array_spoilt_is_refused(saved, spoil):
    whole = saved.read_bytes()
    with np.load(saved) as file:
        arrays = {f"{name}.npy": file[name] for name in file if name != "model.json"}
    assert len(arrays) > 15
    for name, array in arrays.items():
        saved.write_bytes(whole)
        rewrite(saved, lambda members: members.update({name: as_npy(spoil(array))}))  # noqa: B023
        with pytest.raises(ValueError, match="damaged"):
            bnb.load(saved)


def test_a_file_cannot_name_a_type_of_its_choice(saved):
    def swap(members):
        members["model.json"] = members["model.json"].replace(b'"Settings"', b'"Popen"')

    rewrite(saved, swap)
    with pytest.raises(ValueError, match=r"'Popen', which is no family"):
        bnb.load(saved)


def slots(value):
    """Every place in a JSON value, as a container and a key."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@pytest.mark.filterwarnings("ignore::bayesnb.UnseenLevelWarning")
@pytest.mark.filterwarnings("ignore::bayesnb.OutOfRangeWarning")
def test_a_file_edited_at_random_is_refused_or_works(path):
    X, y = mixed_frame()
    X["score"] = X["키"].round()
    binned = {"키": bnb.Binned(bins=3), "score": bnb.Binned(bins=[0.5, 1.5])}
    bnb.NaiveBayes(FEATURES | binned).fit(X, y).save(path)
    whole, rng, refused = path.read_bytes(), random.Random(0), 0

    def edit(members):
        description = json.loads(members["model.json"])
        container, key = rng.choice(list(slots(description["fitted"])))
        old = container[key]
        lists = [old[:-1], old + old] if isinstance(old, list) else []
        container[key] = rng.choice(lists or [None, -1, 0, 7, "x", []])
        members["model.json"] = json.dumps(description)

    for _ in range(400):
        path.write_bytes(whole)
        rewrite(path, edit)
        try:
            model = bnb.load(path)
        except archive.ModelFileError:
            refused += 1
            continue
        # An edited name or option makes a sound model of other data, which may refuse these.
        with contextlib.suppress(ValueError):
            assert np.allclose(model.predict_proba(X).sum(axis=1), 1)
    assert 200 < refused < 400


def test_stated_tables_must_hold_their_familys_parameters(path):
    tables = bnb.GaussianNB().fit(*bnb.datasets.load("iris")).tables()
    bnb.from_tables(tables, class_prior="uniform").save(path)

    def rename(members):
        members["model.json"] = members["model.json"].replace(b'"variance"', b'"spread"')

    rewrite(path, rename)
    with pytest.raises(ValueError, match="parameters do not fit"):
        bnb.load(path)


def test_more_cuts_than_bins_are_refused_before_a_kernel_reads_past_them(path):
    bnb.NaiveBayes(bnb.Binned(bins=[1.5])).fit([[1], [2]], [0, 1]).save(path)

    def more_cuts(members):
        members["model.json"] = members["model.json"].replace(b"[1.5]", b"[0.1,0.2,0.3,1.5]")

    rewrite(path, more_cuts)
    with pytest.raises(ValueError, match="damaged"):
        bnb.load(path)
