import csv
import gzip
import io
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesnb.datasets import read
from bayesnb.files import delimited

CLEAN = """size,day,city,ok
1.5,2024-01-31,Seoul,true
1200,2024-02-01,Busan,false
,2023-12-25,Seoul,true
"""
EXPECTED = {
    "size": [1.5, 1200, None],
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2023, 12, 25)],
    "city": ["Seoul", "Busan", "Seoul"],
    "ok": [True, False, True],
}


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.fixture
def parse(tmp_path):
    def parse(text, /, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return plain(read(path, **options))

    return parse


def column(parse, *cells, separator=",", **options):
    lines = [f'"{cell}"{separator}k' for cell in cells]
    return parse("\n".join([f"x{separator}y", *lines]), **options)["x"]


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "currency": CLEAN.replace("1200", "₩1200").replace("1.5", "₩1.5"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",Seoul", ', "Seoul"'),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Survey\n\n" + CLEAN,
    "padded title": "Survey,,,\n" + CLEAN,
    "export details": "Exported,2024-03-01\nBy,form\n\n" + CLEAN,
    "group names": "Measures,,Place,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "capitals": CLEAN.replace("true", "TRUE"),
    **{f"missing as {m}": CLEAN.replace("\n,", f"\n{m},") for m in ("?", "NA", "NaN", "-", "#N/A")},
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_untidy_files_read_as_the_clean_one(parse, text):
    assert parse(text) == EXPECTED


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%Y. %m. %d.",
        "%d %b %Y",
        "%B %d, %Y",
    ],
)
def test_date_spellings(parse, form):
    assert column(parse, *(day.strftime(form) for day in EXPECTED["day"])) == EXPECTED["day"]


def test_times_and_zones(parse):
    cells = "2024-01-31T23:30:00+09:00", "2024-01-31 2:30 PM", "2024년 1월 31일 오후 2:30:00"
    assert column(parse, *cells) == [datetime(2024, 1, 31, 14, 30)] * 3


def test_other_negative_numbers(parse):
    assert column(parse, "−2", "(3)", "4-", "５", "1e2") == [-2, -3, -4, 5, 100]


def test_ambiguous_dates_need_an_option(parse):
    with pytest.raises(ValueError, match=r"'01/02/2024' in row 3.*dates='day-first'"):
        column(parse, "01/01/2024", "01/02/2024")
    assert column(parse, "01/02/2024", dates="month-first") == [datetime(2024, 1, 2)]
    assert parse("a,b\n01/02/2024,13/02/2024\n")["a"] == [datetime(2024, 2, 1)]


def test_ambiguous_numbers_need_an_option(parse):
    with pytest.raises(ValueError, match=r"'1.234' in row 2.*decimal=','"):
        column(parse, "1.234", "15", separator=";")
    assert column(parse, "1.234", separator=";", decimal=",") == [1234]
    assert column(parse, "1.234", "15") == [1.234, 15]


def test_a_stray_cell_is_named_by_its_spreadsheet_row(parse):
    text = 'Title\n\nx,note\n1,"two\nlines"\n2,a\n\n3O,b\n4,c\n'
    with pytest.raises(ValueError, match=r"'x' holds '3O' in row 7.*missing='3O'"):
        parse(text)
    assert parse(text, missing="3O")["x"] == [1, 2, None, 4]
    assert parse(text, text=["X"])["x"] == ["1", "2", "3O", "4"]


def test_levels_that_are_partly_numbers_stay_text(parse):
    assert column(parse, *["2", "3", "4", "5more"] * 10)[:4] == ["2", "3", "4", "5more"]


def test_words_that_may_be_levels(parse):
    assert column(parse, "None", "-", "NA", "EU") == ["None", "-", None, "EU"]
    assert column(parse, "NA", "EU", not_missing=["NA"]) == ["NA", "EU"]


def test_long_codes_keep_every_digit(parse):
    assert column(parse, 2**60 + 1, 2**60 + 2) == [2**60 + 1, 2**60 + 2]


def test_doubtful_columns_warn(parse):
    with pytest.warns(UserWarning, match="'Seoul' and 'seoul'"):
        column(parse, "Seoul", "seoul", "Busan")
    with pytest.warns(UserWarning, match="Row 5, '합계', is a summary"):
        assert parse(CLEAN + "1201.5,,합계,\n") == EXPECTED


def test_headers(parse):
    assert parse("1,a\n2,b\n") == {"column_1": [1, 2], "column_2": ["a", "b"]}
    assert parse(",x,x\n0,1,2\n") == {"column_1": [0], "x": [1], "x.1": [2]}
    assert parse("0,1,2\n5,6,7\n") == {"0": [5], "1": [6], "2": [7]}
    assert parse("2020,2021\n5,6\n", header_row=1) == {"2020": [5], "2021": [6]}
    assert parse("a,b\nc,d\n", header_row=0)["column_1"] == ["a", "c"]
    assert list(parse("text,spam\n" + "hi,ham\nbuy,spam\nyo,ham\n" * 4)) == ["text", "spam"]
    assert len(parse("5,,,a\n" + "1,2,3,b\n" * 5)["column_1"]) == 6


def test_rows_of_the_wrong_length(parse):
    assert parse("a,b,c\n1,2\n3,4,5\n")["c"] == [None, 5]
    with pytest.raises(ValueError, match=r"Row 3 of table\.csv has 3 cells"):
        parse("a,b\n1,x\n2,y,z\n3,x\n")


def test_stray_quotes_swallow_no_rows(parse):
    text = 'label\ttext\na\t"never closed\nb\tfive\' 10" tall\na\tplain\n'
    assert parse(text)["text"] == ['"never closed', "five' 10\" tall", "plain"]


def test_the_encoding_is_never_guessed(parse):
    korean = "나이,장르\n20,공포\n".encode("cp949")
    with pytest.raises(ValueError, match="encoding='cp949'"):
        parse(korean)
    assert parse(korean, encoding="cp949") == {"나이": [20], "장르": ["공포"]}
    assert parse(CLEAN.encode("utf-16"), encoding="utf-16") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"a,b\n", "no rows"), (b"PAR1x", "Parquet"), (b"PK\3\4x", "workbook")],
)
def test_unusable_files(parse, content, message):
    with pytest.raises(ValueError, match=message):
        parse(content)


def test_late_rows_decide_the_type(parse, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    assert column(parse, *[1] * 400, 2.5)[-2:] == [1, 2.5]
    assert column(parse, *["01/02/2024"] * 300, "13/02/2024")[0] == datetime(2024, 2, 1)
    with pytest.raises(ValueError, match="'oops' in row 402"):
        column(parse, *range(400), "oops")


@pytest.mark.filterwarnings("ignore:.*count as different values")
@settings(max_examples=40, deadline=None, database=None)
@given(st.lists(st.text('ab가,;"\n ', max_size=6), min_size=1, max_size=12), st.integers(1, 40))
def test_blocks_may_end_anywhere(tmp_path_factory, texts, block):
    rows = [[number, f"<{text}>"] for number, text in enumerate(texts)]
    csv.writer(out := io.StringIO()).writerows([["n", "text"], *rows])
    path = tmp_path_factory.mktemp("blocks") / "table.csv"
    path.write_bytes(out.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        assert read(path, quotes="strict").to_numpy().tolist() == rows


def test_gzip_and_parquet(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert plain(read(tmp_path / "a.csv.gz")) == EXPECTED
    table = EXPECTED | {"code": ["01", "02", "03"]}
    pl.DataFrame(table, strict=False).write_parquet(tmp_path / "a.parquet")
    assert plain(read(tmp_path / "a.parquet")) == table


def test_workbooks(tmp_path):
    with xlsxwriter.Workbook(
        path := tmp_path / "a.xlsx", {"default_date_format": "d/m/yy"}
    ) as book:
        book.add_worksheet("notes").write_column(0, 0, ["x", 1, 2, "oops"])
        sheet = book.add_worksheet("data")
        sheet.write(1, 1, "A title")
        rows = [
            ["x", "code", "day"],
            [1.25e-12, "a", date(2024, 2, 1)],
            [np.pi, "b", date(2024, 2, 3)],
        ]
        for number, row in enumerate(rows, 3):
            sheet.write_row(number, 1, row)
        book.add_worksheet("low").write_column(5, 0, ["x", 1, 2, "oops"])
    with pytest.warns(UserWarning, match="sheet='notes'"):
        frame = read(path)
    assert list(frame) == ["x", "code", "day"]
    assert frame["x"].tolist() == pytest.approx([1.25e-12, np.pi], rel=1e-15, abs=0)
    assert frame["day"].tolist() == [datetime(2024, 2, 1), datetime(2024, 2, 3)]
    with pytest.raises(ValueError, match="'oops' in row 9"):
        read(path, sheet="low")


def test_the_titanic_workbook_is_the_titanic_file(data_file):
    expected = pd.read_csv(data_file("originals/titanic.csv"))
    expected["Name"] = expected["Name"].str.strip()
    for name in "originals/titanic.csv", "as_found/titanic - titanic.xlsx":
        pd.testing.assert_frame_equal(read(data_file(name)), expected, check_dtype=False)


@pytest.mark.parametrize("name", ["anneal", "car", "house-votes-84", "labor", "soybean", "zoo"])
def test_tidy_tables_read_as_pandas_reads_them(data_file, name):
    path = data_file(f"tabular/{name}.csv")
    expected = pd.read_csv(path, keep_default_na=False, na_values=[""])
    pd.testing.assert_frame_equal(read(path), expected, check_dtype=False)


def test_damaged_gzip_and_json_are_named(tmp_path):
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 50)
    (tmp_path / "a.csv.gz").write_bytes(packed[:10] + b"\xff" * 9 + packed[19:])
    with pytest.raises(ValueError, match="is damaged"):
        read(tmp_path / "a.csv.gz")
    for text in '{"a": 1, "b": 2}', '[\n  {\n    "a": 1\n  }\n]':
        (tmp_path / "a.txt").write_text(text)
        with pytest.raises(ValueError, match="is JSON"):
            read(tmp_path / "a.txt")
