"""Number formats, formulas and errors from an .xlsx sheet's XML. fastexcel gives only values."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from bayesnb.files.options import EXCEL_ERRORS

_PERCENT_FORMATS = {"9": "%", "10": "%"}

#: For each column, some of its rows. Both count from 0.
type RowsByColumn = dict[int, list[int]]


@dataclass
class CellMetadata:
    #: The first column that has a value, where fastexcel's grid begins.
    first_column: int = 2**14
    #: The columns whose format changes what a number means: "%", or zeros such as "00000".
    formats: dict[int, str] = field(default_factory=dict)
    #: The formulas that have no saved value.
    uncomputed: RowsByColumn = field(default_factory=dict)


class SheetXml:
    """The parts of an .xlsx file. Any other file raises a KeyError or a BadZipFile."""

    def __init__(self, content: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._book = self._parse("xl/workbook.xml")
        links = self._parse("xl/_rels/workbook.xml.rels")
        targets = {link.get("Id"): link.attrib["Target"] for link in links}
        self._paths = {}
        for sheet in self._book.iterfind("{*}sheets/{*}sheet"):
            link = next(value for key, value in sheet.items() if key.endswith("}id"))
            target = targets[link].removeprefix("/").removeprefix("xl/")
            self._paths[sheet.attrib["name"]] = f"xl/{target}"

    def _parse(self, member: str) -> Element:
        return ElementTree.fromstring(self._archive.read(member))

    def _formats(self) -> dict[str, str]:
        """For the number of each style that shows a percentage or leading zeros, its format."""
        if "xl/styles.xml" not in self._archive.namelist():
            return {}
        styles, formats = self._parse("xl/styles.xml"), dict(_PERCENT_FORMATS)
        for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
            code = custom.attrib["formatCode"]
            # A quoted or escaped sign is only printed, and does not scale the number.
            if "%" in re.sub(r'"[^"]*"|[\\_].', "", code):
                formats[custom.attrib["numFmtId"]] = "%"
            elif re.fullmatch("00+", code):
                formats[custom.attrib["numFmtId"]] = code
        used = (style.get("numFmtId", "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
        return {str(number): formats[key] for number, key in enumerate(used) if key in formats}

    def _cells(self, sheet: str) -> Iterator[tuple[int, int, Element]]:
        """Each cell's row, column and element. One without a reference follows the one before."""
        row = -1
        with self._archive.open(self._paths[sheet]) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.endswith("}row"):
                    row, column = int(element.get("r", row + 2)) - 1, -1
                    for cell in element:
                        reference = cell.get("r")
                        column = _column_of(reference) if reference else column + 1
                        yield row, column, cell
                    element.clear()

    def find_unsupported_error(self, sheet: str) -> tuple[str, str] | None:
        """The reference and text of the first error that fastexcel refuses, such as #SPILL!."""
        for row, _, cell in self._cells(sheet):
            text = cell.findtext("{*}v")
            if cell.get("t") == "e" and text and text not in EXCEL_ERRORS:
                return cell.get("r", f"in row {row + 1}"), text
        return None

    def metadata(self, sheet: str) -> CellMetadata:
        metadata, formats = CellMetadata(), self._formats()
        has_formulas = re.search(rb"[<:]f[ >]", self._archive.read(self._paths[sheet]))
        if not (formats or has_formulas):
            return metadata
        zeros: RowsByColumn = {}
        has_results = False
        for row, column, cell in self._cells(sheet):
            value, cell_type = cell.findtext("{*}v"), cell.get("t", "n")
            if value or cell_type == "inlineStr":
                metadata.first_column = min(metadata.first_column, column)
            if value and cell_type == "n" and (code := formats.get(cell.get("s", ""))):
                metadata.formats[column] = code
            if has_formulas and cell.find("{*}f") is not None:
                if value is None or (not value and cell_type != "str"):
                    metadata.uncomputed.setdefault(column, []).append(row)
                elif value == "0":
                    zeros.setdefault(column, []).append(row)
                else:
                    has_results = True
        # XlsxWriter saves 0 for every formula, and asks Excel to compute them on opening.
        if self._book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and not has_results:
            metadata.uncomputed |= zeros
        return metadata


def _column_of(reference: str) -> int:
    """The column of a reference such as AB12, counted from 0."""
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
