"""What surrounds or interrupts the data."""

import pytest

from bayesnb.data.files import delimited

ROWS = ["y,v", "a,1", "b,2", "a,6"]
DATA = {"y": ["a", "b", "a"], "v": [1, 2, 6]}


@pytest.fixture(autouse=True, params=[1, 2**22], ids=["streamed", "whole"])
def block(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", max(request.param, 12))


@pytest.mark.parametrize(
    "footer",
    [["Total,9", "Average,3"], ["Total (n=3),9"], ["평균,3"], ["", "Source: a survey,"], ["y,v"]],
)
def test_footers_are_left_out(table, footer):
    with pytest.warns(UserWarning, match="left out"):
        assert table(*ROWS, *footer) == DATA


def test_a_last_row_that_may_be_data_is_kept(table):
    with pytest.warns(UserWarning, match="Row 5, 'Total', is read as data"):
        assert table(*ROWS, "Total,2")["v"] == [1, 2, 6, 2]


def test_a_header_amid_the_rows_is_left_out(table):
    with pytest.warns(UserWarning, match="repeat the header"):
        assert table(*ROWS, *ROWS)["v"] == [1, 2, 6] * 2


def test_a_table_at_the_side_is_left_out(table):
    with pytest.warns(UserWarning, match="from 'y' to 'v'"):
        assert table("y,v,,,class,mean", "a,1,,,a,3.5", "b,2,,,,", "a,6,,,,") == DATA
    assert list(table("y,v,,w", "a,1,,5", "b,2,,6")) == ["y", "v", "w"]


def test_ditto_marks_swallow_no_rows(table):
    lines = ["item,same,y", "bolt,M4,a", 'nut,",b', "screw,M5,a", 'washer,",b']
    assert table(*lines)["same"] == ["M4", '"', "M5", '"']
    assert table("p,q,y", "M4,x,a", '",",b')["y"] == ["a", "b"]


def test_a_quoted_cell_that_holds_whole_rows_needs_an_option(table):
    lines = ["item,size,y", 'bolt,"big,a', 'nut,5",b']
    with pytest.raises(ValueError, match=r"row 2 .*quotes='plain'"):
        table(*lines)
    assert table(*lines, quotes="plain")["y"] == ["a", "b"]
    assert table(*lines, quotes="strict")["y"] == ["b"]
