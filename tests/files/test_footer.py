"""What surrounds or interrupts the data."""

import pytest

from bayesnb.files import delimited

ROWS = ["y,v", "a,1", "b,2", "a,6"]
DATA = {"y": ["a", "b", "a"], "v": [1, 2, 6]}


@pytest.fixture(params=[12, 2**22], ids=["streamed", "whole"])
def block(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", request.param)


@pytest.mark.parametrize(
    "footer",
    [["Total,9", "Average,3"], ["Total (n=3),9"], ["평균,3"], ["", "Source: a survey,"], ["y,v"]],
)
def test_footers_are_left_out(block, table, footer):
    with pytest.warns(UserWarning, match="left out"):
        assert table(*ROWS, *footer) == DATA


@pytest.mark.parametrize(
    "footer",
    [
        ["Class average,3"],
        ["Total students,30", "Share,0.5"],
        ["Mean,3", "SD,2.2", "N,30", "Range,5"],
        ["All,90"],
        ["계,90"],
        ["(30 rows)"],
    ],
)
def test_footers_in_other_words(table, footer):
    with pytest.warns(UserWarning, match="left out"):
        assert table("y,v", *ROWS[1:] * 10, *footer)["v"] == DATA["v"] * 10


def test_a_name_among_names_is_no_footer(table):
    assert table("name,v", "Ann,1", "Max,", "Bo,2")["name"] == ["Ann", "Max", "Bo"]


def test_a_last_row_that_may_be_data_is_kept(table):
    with pytest.warns(UserWarning, match="Row 5, 'Total', is read as data"):
        assert table(*ROWS, "Total,2")["v"] == [1, 2, 6, 2]


def test_a_header_amid_the_rows_is_left_out(block, table):
    with pytest.warns(UserWarning, match="repeat the header"):
        assert table(*ROWS, *ROWS)["v"] == [1, 2, 6] * 2


def test_a_table_at_the_side_is_left_out(block, table):
    with pytest.warns(UserWarning, match="from 'y' to 'v'"):
        assert table("y,v,,,class,mean", "a,1,,,a,3.5", "b,2,,,,", "a,6,,,,") == DATA
    assert list(table("y,v,,w", "a,1,,5", "b,2,,6")) == ["y", "v", "w"]


def test_ditto_marks_swallow_no_rows(block, table):
    lines = ["item,same,y", "bolt,M4,a", 'nut,",b', "screw,M5,a", 'washer,",b']
    assert table(*lines)["same"] == ["M4", '"', "M5", '"']
    assert table("p,q,y", "M4,x,a", '",",b')["y"] == ["a", "b"]


def test_a_quoted_cell_that_holds_whole_rows_needs_an_option(block, table):
    lines = ["item,size,y", 'bolt,"big,a', 'nut,5",b']
    with pytest.raises(ValueError, match=r"row 2 .*quotes='plain'"):
        table(*lines)
    assert table(*lines, quotes="plain")["y"] == ["a", "b"]
    assert table(*lines, quotes="strict")["y"] == ["b"]


def test_row_numbers_as_write_table_of_r_leaves_them(table):
    read = table('"v"\t"y"', '"1"\t3.5\t"a"', '"2"\t3\t"b"', '"3"\t4\t"a"')
    assert read == {"column_1": [1, 2, 3], "v": [3.5, 3, 4], "y": ["a", "b", "a"]}


def test_ditto_marks_beside_quoted_cells(block, table):
    lines = ["item,same,y", '"bolt, big",M4,a', '"nut, flat",",b', "screw,M5,a", '"pin, thin",",b']
    read = table(*lines)
    assert read["item"] == ["bolt, big", "nut, flat", "screw", "pin, thin"]
    assert read["same"] == ["M4", '"', "M5", '"']


def test_spaces_after_commas_hide_no_swallowed_rows(table):
    with pytest.raises(ValueError, match=r"row 2 .*quotes='plain'"):
        table("text, y", '"hello, a', "fine, b", 'he said no", a', "ok, b")


def test_a_letter_is_one_cell(block, table):
    assert table("text,y", '"Thanks,', 'Bob",a', "ok,b")["text"] == ["Thanks,\nBob", "ok"]
