"""Upgrades of the parsed model.json of older files, made before anything is decoded."""

from collections.abc import Callable, Iterator
from typing import Any

Fields = dict[str, Any]


def _plan_from_1(fields: Fields) -> None:
    # An empty record, and not None: the model may come from a file that was read another way.
    # Written ids count from 0, so this one meets none.
    fields["reading"] = {"type": "Reading", "id": -1, "fields": {}}


def _text_from_1(fields: Fields) -> None:
    fields["normalize"] = False  # its vocabulary holds the words as they were typed


def _held_out_from_1(fields: Fields) -> None:
    fields["counts"] = fields["weights"]  # every weight was taken for a count


#: For each old version and type of record, what changes its fields to those of the next version.
_STEPS: dict[int, dict[str, Callable[[Fields], None]]] = {
    1: {"Plan": _plan_from_1, "Text": _text_from_1, "HeldOut": _held_out_from_1},
}


def upgrade(description: dict[str, Any]) -> None:
    """Change a description, in place, to the current version."""
    while (steps := _STEPS.get(description["version"])) is not None:
        for record in list(_records(description)):
            if record["type"] in steps:
                steps[record["type"]](record["fields"])
        description["version"] += 1


def _records(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        if "type" in value and "fields" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            if isinstance(item, dict | list):
                yield from _records(item)
