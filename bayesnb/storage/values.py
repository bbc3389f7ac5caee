"""A model's values as JSON, with its arrays set aside.

Whatever JSON lacks is an object with a "type". A record, such as a family or its statistics, is
written once with its "fields" and an "id", and after that as a "reference" to the id.
"""

import datetime
import decimal
import importlib
import math
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_origin

import numpy as np
import pandas as pd

from bayesnb import families
from bayesnb.arrays import Array, Floats, Ints
from bayesnb.blocks import ExactBlock
from bayesnb.class_prior import ClassPrior
from bayesnb.conjugates import Conjugate
from bayesnb.data.files.reading import ColumnReading, Reading
from bayesnb.data.levels import Levels
from bayesnb.explain.known import KnownBlock
from bayesnb.families.base import Family, Fit
from bayesnb.families.statistics import Statistics
from bayesnb.fitted import Fitted, HeldOut, Settings
from bayesnb.inference.block import SampledBlock
from bayesnb.inference.chains import Chains
from bayesnb.inference.process import Process
from bayesnb.inference.solution import Solution
from bayesnb.plan import Group, LeftOut, Plan
from bayesnb.priors import ByColumn, ConjugatePrior, FittedPriors, Prior
from bayesnb.summary import Summary

_RECORDS = (
    *(Fitted, Settings, HeldOut, Summary, Plan, Group, ClassPrior, Fit),
    *(Reading, ColumnReading),
    *(Family, Statistics, Levels, Conjugate, ConjugatePrior),
    *(ExactBlock, KnownBlock, SampledBlock, Solution, Process, Chains),
)

# Each is written as a string. A subclass comes before its parent.
_SPELT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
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
        if isinstance(value, _RECORDS):
            return self._record(value)
        for name, (kind, spell, _) in _SPELT.items():
            if isinstance(value, kind):
                return {"type": name, "text": spell(value)}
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

    def _record(self, record: Any) -> Any:
        if id(record) in self._record_ids:
            return {"type": "reference", "id": self._record_ids[id(record)]}
        number = self._record_ids[id(record)] = len(self._record_ids)
        values = {f.name: self.encode(getattr(record, f.name)) for f in fields(record) if f.init}
        return {"type": type(record).__name__, "id": number, "fields": values}


def function_name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


@cache
def _import_families() -> None:
    for module in pkgutil.iter_modules(families.__path__, f"{families.__name__}."):
        importlib.import_module(module.name)


def _descendants(kinds: Sequence[type]) -> Iterator[type]:
    for kind in kinds:
        yield kind
        yield from _descendants(kind.__subclasses__())


class Decoder:
    """Builds only the types above, and only functions that the caller hands over."""

    def __init__(self, read_array: Callable[[int], Array], functions: Sequence[Any]) -> None:
        _import_families()
        self._read_array = cache(read_array)
        self._functions = {function_name(function): function for function in functions}
        self._kinds: dict[str, Any] = {}
        for kind in filter(is_dataclass, _descendants(_RECORDS)):
            if kind.__name__ not in self._kinds or kind.__module__.startswith("bayesnb."):
                self._kinds[kind.__name__] = kind
        self._records: dict[int, Any] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item if type(item) is str else self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        name, items = value["type"], self.decode(value.get("items"))
        if name in _SPELT:
            return _SPELT[name][2](value["text"])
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
            case "reference":
                return self._records[value["id"]]
            case "function":
                return self._function(value["name"])
        if name not in self._kinds:
            raise ValueError(f"it holds a {name!r}, which is no family or part that is known here")
        record = self._kinds[name](**{k: self.decode(v) for k, v in value["fields"].items()})
        for field in fields(record):
            kind = np.ndarray if field.type in (Array, Floats, Ints) else get_origin(field.type)
            if kind in _CHECKED and not isinstance(getattr(record, field.name), kind):
                raise ValueError(f"the {field.name} of its {name} are no {kind.__name__}")
        self._records[value["id"]] = record
        return record

    def _function(self, name: str) -> Any:
        if name not in self._functions:
            raise MissingFunctionError(
                f"The model uses your function {name!r}, and a model file never holds code. Open "
                "it with load(path, functions=[...]), listing that function."
            )
        return self._functions[name]
