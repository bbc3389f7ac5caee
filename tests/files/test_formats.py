"""What only workbooks and Parquet files can hold."""

from datetime import UTC, datetime
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from bayesnb.datasets import read


def test_parquet_types(tmp_path):
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    columns = {
        "at": pa.array([noon, noon], pa.timestamp("us", "+05:30")),
        "price": pa.array([Decimal("0.3"), Decimal("-999")], pa.decimal256(50, 2)),
        "half": pa.array(np.array([1, 2], np.float16)),
        "__null_dask_index__": [0, 1],
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    frame = read(tmp_path / "a.parquet", missing="-999").fillna({"price": 0})
    assert frame.to_dict("list") == {"at": [noon, noon], "price": [0.3, 0], "half": [1, 2]}


def test_a_cell_that_shows_a_percentage(book):
    sheet = book.add_worksheet()
    sheet.write_row("B2", ["x", "rate"])
    sheet.write_column("B3", [1.234, 5])
    sheet.write_column("C3", [0.86, 0.07], book.add_format({"num_format": "0.0%"}))
    book.close()
    assert read(book.filename, decimal=",").to_dict("list") == {
        "x": [1.234, 5],
        "rate": [0.86, 0.07],
    }
    assert read(book.filename, percent="points")["rate"].tolist() == [86, 7]


@pytest.mark.parametrize("form", ['yyyy"년" m"월" d"일"', "[$-412]yyyy\\년\\ m\\월\\ d\\일;@", 31])
def test_korean_date_formats(book, form):
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, ["day", "y"])
    sheet.write(1, 0, 45322, book.add_format({"num_format": form}))
    sheet.write(1, 1, "a")
    book.close()
    assert read(book.filename)["day"].tolist() == [datetime(2024, 1, 31)]


def test_a_hidden_sheet_is_read_only_by_name(book):
    book.add_worksheet("data").write_column(0, 0, ["x", 1])
    hidden = book.add_worksheet("lists")
    hidden.write_column(0, 0, ["z", 1, 2, 3])
    hidden.hide()
    book.close()
    assert list(read(book.filename)) == ["x"]
    assert list(read(book.filename, sheet="lists")) == ["z"]


@pytest.mark.parametrize("saved", ["", 0])
def test_a_formula_without_a_value_is_named(book, saved):
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, ["x", "twice"])
    sheet.write(1, 0, 3)
    sheet.write_formula(1, 1, "=2*A2", None, saved)
    book.close()
    with pytest.raises(ValueError, match="'twice' has a formula with no saved value in row 2"):
        read(book.filename)


def test_a_new_kind_of_error_is_named(book, tmp_path):
    sheet = book.add_worksheet("data")
    sheet.write_column(0, 0, ["x", 1])
    sheet.write_formula("A3", "=B1:B9", None, "#REF!")
    book.close()
    with ZipFile(book.filename) as old, ZipFile(tmp_path / "spilt.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    with pytest.raises(ValueError, match=r"Cell A3 of the sheet 'data'.*#SPILL!"):
        read(tmp_path / "spilt.xlsx")


def test_a_cell_that_shows_leading_zeros_is_a_code(book):
    sheet = book.add_worksheet()
    sheet.write(0, 0, "zip")
    sheet.write_column(1, 0, [1234, 90210], book.add_format({"num_format": "00000"}))
    book.close()
    assert read(book.filename)["zip"].tolist() == ["01234", "90210"]
