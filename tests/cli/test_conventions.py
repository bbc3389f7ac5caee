"""A row in is a row out, and a model knows how its file was read."""

import errno
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

import bayesnb as bnb
from bayesnb.files import delimited, options, reader

OLD = Path(__file__).parents[1] / "storage" / "fixtures" / "version-1" / "percentages.bnb"


@pytest.fixture(autouse=True, params=["whole", "streamed"])
def size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 4)
        monkeypatch.setattr(reader, "CACHE_BYTES", 0)


@pytest.fixture
def fit(cli, write):
    def fit(text, *flags):
        result = cli("fit", write("train.csv", text.replace(" / ", "\n")), "-o", "m", *flags)
        assert result.code == 0, result.err
        return result

    return fit


@pytest.fixture
def ask(cli, write):
    def ask(text, *flags, model="m"):
        return cli("predict", model, write("new.csv", text.replace(" / ", "\n") + "\n"), *flags)

    return ask


def said(result):
    return "".join(result.table["prediction"])


def test_columns_without_names_keep_their_places(fit, ask):
    fit("a,1.0,10,0 / a,1.2,11,0 / b,10,1.0,0 / b,11,1.3,0", "-t", "column_1")
    assert said(ask("1.0,10,0")) == said(ask("b,1.0,10,0")) == said(ask("p,q,r / 1.0,10,0")) == "a"
    assert said(ask("1.0,10,0,77", "--keep", "column_4")) == "a"
    assert "by position" in ask("1.0,10,0,77").error


def test_every_row_gets_a_prediction(fit, ask):
    fit("brand,z,y / BP,0,a / BP,0,a / Shell,1,b / Total,0,a / Total,1,a / Shell,1,b")
    assert said(ask("brand,z / BP,0 / , /  / Shell,1")) == "aab"
    assert said(ask("brand,z / BP,0 / Shell,1 / Total,0")) == "aba"
    assert said(ask(", / Shell,1 / ,")) == "aba"
    assert "such as row 3" in ask("brand,z / BP,0 / , / Shell,1").err


def test_texts_without_a_header(fit, ask):
    fit(
        "s\twin cash now / h\tsee you soon / s\tcash prize / h\tsee mum",
        "-t",
        "column_1",
        "--header-row",
        "0",
        "--family",
        "Text",
    )
    assert said(ask("win cash / see you / cash prize")) == "shs"
    bnb.NaiveBayes().fit(["win cash now", "see you soon"], ["s", "h"]).save("m")
    assert said(ask("win cash now / see you / cash")) == said(ask("text / win / see you / cash"))


def test_commas_in_texts_part_no_columns(ask):
    bnb.NaiveBayes().fit(["win cash now", "see you soon"], ["s", "h"]).save("m")
    assert said(ask("win cash, win now / see you, soon / cash")) == "shs"


def test_a_separator_that_is_not_looked_for_is_remembered(fit, ask):
    fit("p:q:y / u:v:a / v:u:b", "--separator", ":")
    assert said(ask("q:p / u:v")) == "b"


def test_the_decimal_mark_is_remembered(cli, fit, ask):
    fit("x;z;y / 5.000;1;b / 5.200;2;b / 5;1;a / 6;2;a", "--decimal", ",")
    assert said(ask("x;z / 5.100;1")) == "b"
    assert said(ask("x;z / 5.100;1", "--decimal", ".")) == said(ask("x;z / 5.100;1.5")) == "a"
    assert "--decimal" in ask("x,z / 5.100,1").error
    with xlsxwriter.Workbook("new.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "z"])
        sheet.write_row(1, 0, [5.125, 1])
    assert said(cli("predict", "m", "new.xlsx")) == "a"


def test_markers_and_dates_are_remembered_through_further_training(fit, ask):
    rows = "01/02/54,1,a / 03/02/54,2,a / 02/01/54,-999.0,b / 03/01/54,8,b / 04/01/54,9,b"
    fit(f"day,x,y / {rows}", "--missing", "-999", "--dates", "day-first", "--latest-year", "2000")
    more = pd.DataFrame({"day": pd.to_datetime(["1954-02-02"]), "x": [1.5]})
    bnb.load("m").partial_fit(more, ["a"]).save("m")
    assert ask("day,x / 01/02/54,-999").out == ask("day,x / 1954-02-01,").out
    assert said(ask("day,x / 01/02/54,-999")) == "a"


@pytest.mark.parametrize(("one", "other"), [("007", "7"), ("1.1", "1.10")])
def test_codes_that_differ_are_two_levels_and_two_labels(fit, ask, one, other):
    fit(f"code,y / {one},a / {other},b", "--family", "code=Categorical")
    assert said(ask(f"code / {other} / {one}")) == "ba"
    fit(f"y,x / {one},p / {other},q", "-t", "y")
    assert set(bnb.load("m").classes_) == {one, other}


def test_percentages_meet_on_one_scale(fit, ask):
    fit("rate,y / 50%,a / 55%,a / 85%,b / 90%,b")
    assert said(ask("rate / 86% / 52%")) == "ba"
    assert ask("rate / 86%").out == ask("rate / 0.86").out == ask("rate / 86").out
    assert "--percent" in ask("rate / 7").error
    assert "--percent" in ask("rate / 2").error
    assert ask("rate / 7", "--percent", "points").out == ask("rate / 7%").out


def test_a_model_of_version_1_keeps_its_scale(ask):
    result = ask("attendance / 86% / 55%", model=OLD)
    assert result.table["p_pass"].tolist() == pytest.approx([0.958110866, 0.015804681])
    assert "86% as 86" in result.err
    assert "--percent points" in ask("attendance / 5%", model=OLD).error


def test_another_unit_is_refused(fit, ask):
    fit("w,y / 50 kg,a / 55 kg,a / 85 kg,b / 90 kg,b")
    assert said(ask("w / 52kg / 88 kg")) == said(ask("w / 52 / 88")) == "ab"
    assert "in training was 'kg'" in ask("w / 130 lb").error


def test_a_second_column_headed_like_the_target(cli, write, fit):
    text = "y,v,y\na,1,a\nb,2,b\n"
    assert "Columns 1 and 3" in cli("fit", write("a.csv", text), "-o", "m").error
    fit(text, "--drop", "y")


def test_a_subtotal_is_no_class(cli, write):
    data = write("a.csv", "x,y\n1,a\n2,a\n3,Subtotal\n8,b\n")
    assert "Row 4 has the label 'Subtotal'" in cli("fit", data, "-o", "m").error
    data = write("a.csv", "x,y\n1,a\n2,a\n3,a Total\n8,b\n")
    assert "Row 4 has the label 'a Total'" in cli("fit", data, "-o", "m").error
    data = write("a.csv", "x,y\n1,a\n2,a\n5,Total\n9,Perda total\n")
    assert "Row 4 has the label 'Total', read as a class" in cli("fit", data, "-o", "m").err


def test_labels_that_differ_in_case_are_reported(fit):
    assert "'Low' and 'low'" in fit("x,y / 1,low / 2,Low / 3,low  / 9,high").err
    assert bnb.load("m").class_count_.tolist() == [1, 1, 2]


def test_the_output_is_what_its_name_says(fit, ask):
    fit("x,y / p,a / q,b")
    assert ".csv" in ask("x / p", "-o", "out.xlsx").error
    assert ".csv" in ask("x / p", "-o", "out.csv.bz2").error
    assert "in .json" in ask("x / p", "--json", "-o", "out.csv").error
    ask("x / p", "-o", "out.tsv")
    assert Path("out.tsv").read_text().startswith("prediction\tp_a")


def test_an_output_that_is_open_elsewhere_is_named(fit, ask, monkeypatch):
    def refuse(draft, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(draft), None, str(target))

    fit("x,y / p,a / q,b")
    monkeypatch.setattr(Path, "replace", refuse)
    assert "error: out.csv: Access is denied. If it is open" in ask("x / p", "-o", "out.csv").error


def test_hints_paste_into_any_shell():
    flags = options.Options(as_flags=True)
    assert flags.hint("separator", ";") == '--separator ";"'
    assert flags.hint("missing", "-x") == "--missing=-x"
    assert flags.text_hint("my age") == '--family "my age=Categorical"'


@pytest.mark.parametrize("flags", [(), ("--family", "Bernoulli")])
@pytest.mark.parametrize(
    "words", ["yes / No", "예 / 아니요", "TRUE / no", "1 / 0", "Y / n", "T / F"]
)
def test_a_boolean_column_is_asked_in_words(fit, ask, flags, words):
    fit("member,y / true,a / true,a / false,b / false,b", *flags)
    assert said(ask(f"member / {words}")) == "ab"
    assert "'maybe'" in ask("member / maybe").error


def test_initials_are_booleans_only_in_a_boolean_column(fit, ask):
    fit("size,y / 1.5,a / 1.7,a / 8.5,b / 9.1,b")
    assert "'T' in row 2, but the model needs numbers" in ask("size / T / F").error
    fit("sex,y / F,a / F,a / T,b / T,b")
    assert bnb.load("m").predict(pd.DataFrame({"sex": ["F", "T"]})).tolist() == ["a", "b"]
    assert said(ask("sex / F / T")) == "ab"


def test_a_missing_last_value_of_a_single_column_is_a_row(cli, fit, ask):
    fit("x,y / p,a / p,a / q,b")
    pd.DataFrame({"x": ["q", None]}).to_csv("gap.csv", index=False)
    assert said(cli("predict", "m", "gap.csv")) == "ba"
    assert said(ask("x / q /  / ")) == "b"


def test_parquet_columns_that_csv_cannot_spell_are_kept_as_text(cli, fit):
    fit("x,y / p,a / q,b")
    odd = {"wait": pd.to_timedelta([90], "min"), "key": [b"\xff"], "tags": [[1, 2]]}
    pd.DataFrame({"x": ["q"], **odd}).to_parquet("new.parquet")
    command = "predict", "m", "new.parquet", "--keep", "wait,key,tags"
    assert cli(*command).out.splitlines()[1].startswith('1:30:00,ff,"[1, 2]",b,')
    assert '"key":"ff","tags":[1,2]' in cli(*command, "--json").out
    pd.DataFrame({"x": [["q"]]}).to_parquet("new.parquet")
    assert "'x' holds lists" in cli("predict", "m", "new.parquet").error


def test_the_index_of_a_frame_is_not_the_default_target(cli):
    frame = pd.DataFrame({"who": list("pqrs"), "x": [1.5, 2, 8, 9], "y": list("aabb")})
    frame.set_index("who").to_parquet("a.parquet")
    assert "2 classes of y" in cli("fit", "a.parquet", "-o", "m").out


def test_a_dropped_column_may_hold_formulas_without_values(cli):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        for i, row in enumerate([["x", "twice", "y"], [1.5, "=2*A2", "a"], [8, "=2*A3", "b"]]):
            sheet.write_row(i, 0, row)
    assert "no saved value" in cli("fit", "a.xlsx", "-o", "m").error
    assert "on 2 rows" in cli("fit", "a.xlsx", "-o", "m", "--drop", "twice").out


@pytest.mark.parametrize(
    "cells",
    [
        ",0,1,2,3,4,5",
        ",0,1,3,4,7,9",
    ],
)
def test_row_names_are_left_out_however_few(fit, cells):
    rest = ["w,y", "3.5,a", "3.0,a", "3.2,a", "3.1,b", "2.8,b", "3.3,b"]
    text = " / ".join(map(",".join, zip(cells.split(","), rest, strict=True)))
    assert "it numbers the rows: column_1" in fit(text).out
    assert "left out" not in fit(text, "--family", "column_1=Gaussian").out


def test_a_first_column_that_merely_rises_is_a_feature(fit):
    assert "left out" not in fit("n,w,y / 1,3.5,a / 2,3,a / 4,3.2,a / 5,2,b / 8,3,b").out
    assert "left out" not in fit("hours,z,y / 1,2,a / 2,5,a / 3,1,a / 4,1,b / 5,3,b").out


def test_serial_numbers_for_dates_are_named_as_such(fit, ask):
    fit("day,y / 2024-01-01,a / 2024-01-03,a / 2024-03-01,b / 2024-03-05,b")
    assert "format the column as dates" in ask("day / 45322").error
