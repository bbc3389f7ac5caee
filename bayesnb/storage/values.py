"""A model's values as JSON, with its arrays set aside.

Whatever JSON lacks is an object with a "type". A record, such as a family or its statistics, is
written once with its "fields" and an "id", and after that as a "reference" to the id.
"""

import datetime
import decimal
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, get_origin

import numpy as np
import pandas as pd

from bayesnb.arrays import Array, Floats, Ints
from bayesnb.families.base import LeftOut
from bayesnb.printing.by_column import ByColumn
from bayesnb.priors import FittedPriors, Prior
from bayesnb.storage.records import Record, record_named, record_of

# Each is written as a string. A subclass comes before its parent.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "left_out": (LeftOut, str, LeftOut),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "datetime": (datetime.datetime, lambda value: value.isoformat(), pd.Timestamp),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda value: str(pd.Timedelta(value)), pd.Timedelta),
}
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, frozenset, set)}
_MAPPINGS: dict[str, type] = {kind.__name__: kind for kind in (FittedPriors, ByColumn, dict)}
_CHECKED = (tuple, dict, np.ndarray)
_PLAIN = (str, int, bool, type(None))


class MissingFunctionError(ValueError):
    """The model needs a function of the user's, which its file does not hold."""


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._array_numbers: dict[int, int] = {}
        self._record_ids: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if type(value) in _PLAIN or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value)
        if record := record_of(value):
            return self._record(value, record)
        for name, (kind, to_text, _) in _AS_TEXT.items():
            if isinstance(value, kind):
                return {"type": name, "text": to_text(value)}
        if isinstance(value, list):
            return self._items(value)
        if isinstance(value, range):
            return {"type": "range", "items": [value.start, value.stop, value.step]}
        if type(value) in _COLLECTIONS.values():
            return {"type": type(value).__name__, "items": self._items(value)}
        if isinstance(value, Mapping | pd.Series):
            return self._mapping(value)
        if isinstance(value, pd.Interval):
            return {
                "type": "interval",
                "items": self._items([value.left, value.right, value.closed]),
            }
        if isinstance(value, Prior):
            return {"type": "Prior", "items": self._items([value.name, value.dims, value.params])}
        if callable(value):
            return {"type": "function", "name": function_name(value)}
        raise ValueError(
            f"The model holds a {type(value).__name__}, which a model file cannot store. Use "
            "strings, numbers, booleans or dates for labels, levels and options."
        )

    def _items(self, values: Any) -> list[Any]:
        return [value if type(value) is str else self.encode(value) for value in values]

    def _array(self, array: Array) -> Any:
        if array.dtype == object:
            return {"type": "objects", "shape": array.shape, "items": self._items(array.flat)}
        if id(array) not in self._array_numbers:
            self._array_numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"type": "array", "number": self._array_numbers[id(array)]}

    def _mapping(self, mapping: Any) -> Any:
        name = next((n for n, kind in _MAPPINGS.items() if isinstance(mapping, kind)), "dict")
        encoded = {"type": name, "items": [self._items(pair) for pair in mapping.items()]}
        if isinstance(mapping, FittedPriors):
            encoded["class_prior"] = self.encode(mapping.class_prior)
        return encoded

    def _record(self, value: Any, record: Record) -> Any:
        if id(value) in self._record_ids:
            return {"type": "reference", "id": self._record_ids[id(value)]}
        number = self._record_ids[id(value)] = len(self._record_ids)
        encoded = {key: self.encode(getattr(value, a)) for key, a in record.attributes.items()}
        return {"type": record.name, "id": number, "fields": encoded}


def function_name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def records_in(value: Any) -> Iterator[dict[str, Any]]:
    """Every record in some parsed JSON, still inert. A record comes before those inside it."""
    if isinstance(value, dict):
        if "type" in value and "fields" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            if isinstance(item, dict | list):
                yield from records_in(item)


class Decoder:
    """Builds only the types above and in `records`, and functions that the caller hands over."""

    def __init__(
        self, description: Any, read_array: Callable[[int], Array], functions: Sequence[Any]
    ) -> None:
        self._read_array = cache(read_array)
        self._functions = {function_name(function): function for function in functions}
        self._inert = {record["id"]: record for record in records_in(description)}
        self._built: dict[int, Any] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item if type(item) is str else self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        name, items = value["type"], self.decode(value.get("items"))
        if name in _AS_TEXT:
            return _AS_TEXT[name][2](value["text"])
        if name in _COLLECTIONS:
            return _COLLECTIONS[name](items)
        if name in _MAPPINGS:
            mapping = _MAPPINGS[name](items)
            if isinstance(mapping, FittedPriors):
                mapping.class_prior = self.decode(value["class_prior"])
            return mapping
        match name:
            case "array":
                return self._read_array(value["number"])
            case "objects":
                return np.fromiter(items, object).reshape(value["shape"])
            case "range":
                return range(*items)
            case "interval":
                return pd.Interval(*items)
            case "Prior":
                return Prior(items[0], dims=items[1], **items[2])
            case "function":
                return self._function(value["name"])
        if value["id"] not in self._built:  # a record, or a reference to one
            self._built[value["id"]] = self._build(self._inert[value["id"]])
        return self._built[value["id"]]

    def _build(self, inert: dict[str, Any]) -> Any:
        name, kind, attributes = record_named(inert["type"])
        built = kind(**{attributes[key]: self.decode(v) for key, v in inert["fields"].items()})
        for field in fields(built):
            declared = getattr(field.type, "__value__", field.type)  # through an alias
            wanted = np.ndarray if field.type in (Array, Floats, Ints) else get_origin(declared)
            if wanted in _CHECKED and not isinstance(getattr(built, field.name), wanted):
                raise ValueError(f"the {field.name} of its {name} are no {wanted.__name__}")
        return built

    def _function(self, name: str) -> Any:
        if name not in self._functions:
            raise MissingFunctionError(
                f"The model uses your function {name!r}, and a model file never holds code. Open "
                "it with load(path, functions=[...]), listing that function."
            )
        return self._functions[name]
