import pytest
import xlsxwriter

from bayesnb.datasets import read


@pytest.fixture
def table(tmp_path):
    """Reads lines as a CSV file, and gives each column as a list with None for missing."""

    def table(*lines, **options):
        (path := tmp_path / "table.csv").write_text("\n".join(lines) + "\n", "utf-8")
        frame = read(path, **options)
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return table


@pytest.fixture
def book(tmp_path):
    """An empty workbook. Close it, and read its `filename`."""
    return xlsxwriter.Workbook(str(tmp_path / "book.xlsx"))
