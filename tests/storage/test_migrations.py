import json
import zipfile
from dataclasses import fields, replace
from pathlib import Path

import pytest

import bayesnb as bnb
from bayesnb.files.reading import Reading
from bayesnb.storage import archive, migrations, records

OLD = Path(__file__).parent / "fixtures" / "version-1" / "percentages.bnb"


def description(path):
    with zipfile.ZipFile(path) as file:
        return json.loads(file.read("model.json"))


def test_an_old_description_reaches_the_current_version():
    upgraded = description(OLD)
    migrations.upgrade(upgraded)
    plan = upgraded["fitted"]["fields"]["training"]["fields"]["plan"]
    assert (upgraded["version"], plan["fields"]["reading"]["type"]) == (archive.VERSION, "Reading")


def test_a_current_description_is_left_alone(tmp_path):
    bnb.load(OLD).save(tmp_path / "new.bnb")
    current = description(tmp_path / "new.bnb")
    migrations.upgrade(current)
    assert current == description(tmp_path / "new.bnb")
    assert current["version"] == 2


def test_the_reading_does_not_tell_plans_apart():
    plan = bnb.load(OLD).fitted_.plan
    assert plan == replace(plan, reading=Reading(missing=("-999",))) == replace(plan, reading=None)


def test_an_old_model_doubts_percentages_that_were_read_as_fractions(tmp_path):
    (path := tmp_path / "new.csv").write_text("attendance\n86%\n")
    model = bnb.load(OLD)
    with pytest.raises(ValueError, match='percent="points"'):
        model.predict_proba(bnb.datasets.read(path))
    in_points = model.predict_proba(bnb.datasets.read(path, percent="points"))
    assert in_points.tolist() == model.predict_proba({"attendance": 86}).tolist()


def test_the_format_holds_every_field_of_every_class():
    for record in records.RECORDS:
        attributes = {field.name for field in fields(record.kind) if field.init}
        # A program of known parameters exists only while to_pymc runs.
        assert attributes - {"known"} == set(record.attributes.values()), record.name
