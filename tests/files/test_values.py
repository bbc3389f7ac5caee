"""Units, codes, markers and two-digit years."""

from datetime import datetime

import pytest

from bayesnb.files.dates import find_latest_year


@pytest.fixture
def column(table):
    def column(*cells, **options):
        return table("x,y", *(f'"{cell}",k' for cell in cells), **options)["x"]

    return column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["86%", "7 %", "12.3%", "0"], [0.86, 0.07, 0.123, 0]),
        (["240,000원", "900원"], [240000, 900]),
        (["\\3,490,000", "\\900"], [3490000, 900]),
        (["23세", "41세"], [23, 41]),
        (["61 kg", "70.5kg", "-"], [61, 70.5, None]),
        (["USD 71.01", "USD -3", "$2"], [71.01, -3, 2]),
        (["₹71.01", "₹1,23,456"], [71.01, 123456]),
        (["-3.5℃", "20 °C"], [-3.5, 20]),
        (["84㎡", "59 m²"], [84, 59]),
        (["1 year", "2 years"], [1, 2]),
        (["($5.50)", "-$2"], [-5.5, -2]),
    ],
)
def test_one_unit_throughout_makes_numbers(column, cells, numbers):
    assert column(*cells) == numbers


@pytest.mark.parametrize("cells", [["C85", "C123"], ["1st", "2nd", "3rd"], ["01234", "98765"]])
def test_codes_stay_text(column, cells):
    assert column(*cells) == cells


def test_a_rare_level_among_levels_like_measures_is_no_stray(column):
    assert column(*["4G", "5G"] * 10, "LTE")[-2:] == ["5G", "LTE"]


def test_measures_in_the_first_row_are_no_header(table):
    assert table("61 kg,a", "70.5 kg,b")["column_1"] == [61, 70.5]


def test_mixed_units_are_refused(column):
    with pytest.raises(ValueError, match=r"row 2 and '€6' in row 4.*differ in unit"):
        column("$5", "$7", "€6")
    with pytest.raises(ValueError, match="'130 lb' in row 32"):
        column(*(f"{n} kg" for n in range(50, 80)), "130 lb")
    with pytest.raises(ValueError, match="percent='points'"):
        column("86%", "55")
    assert column("86%", "55", percent="points") == [86, 55]
    assert column("86%", "0.55", percent="fraction") == [0.86, 0.55]


def test_markers_match_by_value(table, column):
    assert column("-999.0", "1.5", "-999.00", missing="-999") == [None, 1.5, None]
    assert column("-999.0", "61 kg", "70 kg", missing=[-999]) == [None, 61, 70]
    assert table("x;y", "-999,0;a", "1,5;b", missing="-999")["x"] == [None, 1.5]
    with pytest.warns(UserWarning, match="missing='-99' matches no cell"):
        assert column("-999", "1", missing="-99") == [-999, 1]


def test_the_column_decides_the_century(column):
    born = column("02/13/64", "07/21/88", "11/30/03")
    assert [day.year for day in born] == [1964, 1988, 2003]
    with pytest.raises(ValueError, match=r"1964 or 2064.*latest_year="):
        column("02/13/64", "02/14/61")
    assert column("02/13/64", latest_year=2030) == [datetime(1964, 2, 13)]
    assert column("13-Feb-64", latest_year=2070) == [datetime(2064, 2, 13)]


@pytest.mark.parametrize(
    ("usual", "meant"),
    [
        ([2024, 2029], 2029),
        ([1995, 2030], 2030),
        ([1971, 2054], 1954),
        ([1970, 2005, 2030, 2050], 1950),
    ],
)
def test_deadlines_are_told_from_birthdays(usual, meant):
    latest = find_latest_year(usual, this_year=2026)
    assert latest - 100 < meant <= latest


def test_a_date_may_begin_with_its_year(column):
    with pytest.raises(ValueError, match=r"'23/03/14' in row 2.*dates='year-first'"):
        column("23/03/14", "22/12/25")
    assert column("23/03/14", dates="year-first") == [datetime(2023, 3, 14)]
    assert column("23.03.14", "99.12.31")[0] == datetime(2023, 3, 14)
    assert column("23/03/14", "01/12/99")[0] == datetime(2014, 3, 23)


@pytest.mark.parametrize(
    "cells",
    [("$5/hr", "$0/hr"), ("5 sq ft", "0 sq ft"), ("$ 5.00", " $ -   "), ("5 €", "- €")],
)
def test_rates_units_of_two_words_and_the_zero_of_accountants(table, cells):
    assert table("v,y", *(f"{cell},a" for cell in cells))["v"] == [5, 0]


def test_spaces_without_width_are_dropped_around_a_cell(table):
    assert table("v,y", "1,low", "2\u200b,\ufefflow") == {"v": [1, 2], "y": ["low", "low"]}
