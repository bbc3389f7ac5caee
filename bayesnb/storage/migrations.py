"""Upgrades of the records in older files, made on their parsed JSON before anything is built."""

from collections.abc import Callable
from itertools import count
from typing import Any

from bayesnb.storage.values import records_in

type Json = dict[str, Any]

#: For version 1: the new name of each type of record, and of its fields.
_RENAMED_IN_2: dict[str, tuple[str, dict[str, str]]] = {
    "Fitted": ("Model", {"summary": "training", "held_out": "set_scores"}),
    "Summary": ("Training", {}),
    "Settings": ("Settings", {"temperature": "exponent"}),
    "HeldOut": ("SetScores", {}),
    "Solution": ("Solution", {"process": "program", "sampled": "chains"}),
    "FamilyProcess": ("FamilyProgram", {}),
    "CustomProcess": ("CustomProgram", {}),
}


def _from_version_1(description: Json) -> None:
    records = {record["id"]: record for record in records_in(description)}
    fresh_ids = count(max(records, default=0) + 1)

    def new(kind: str, **fields: Any) -> Json:
        return {"type": kind, "id": next(fresh_ids), "fields": fields}

    def fields_of(record_or_reference: Json) -> Json:
        fields: Json = records[record_or_reference["id"]]["fields"]
        return fields

    def make_block(record: Json, posterior: Json, method: str, exponents: Json) -> None:
        fields = {"posterior": posterior, "method": method, "exponents": exponents}
        record.update(type="Block", fields={"columns": record["fields"]["columns"], **fields})

    for record in records.values():
        record["type"], names = _RENAMED_IN_2.get(record["type"], (record["type"], {}))
        record["fields"] = {names.get(key, key): value for key, value in record["fields"].items()}
    for record in records.values():
        old = record["fields"]
        match record["type"]:
            case "Plan":
                # Empty, and not None: the model may come from a file that was read another way.
                old["reading"] = new("Reading")
            case "Text":
                old["normalize"] = False  # its vocabulary holds the words as they were typed
            case "SetScores":
                old["counts"] = old["weights"]  # every weight was taken for a count
            case "Solution":
                del old["title"]
            case "FamilyProgram":
                del old["known"]
            case "ExactBlock":
                fit = fields_of(old["fit"])
                parts = {key: fit[key] for key in ("family", "statistics", "prior")}
                options = fields_of(fit["family"])
                is_learned = options.get("prior") is None and options.get("alpha") is None
                posterior = new("ConjugatePosterior", **parts, is_learned=is_learned)
                make_block(record, posterior, fit["method"], fit["exponents"])
            case "KnownBlock":
                parts = {"family": old["declared"], "statistics": old["empty"]}
                posterior = new("PointPosterior", **parts, parameters=old["parameters"])
                make_block(record, posterior, "mean", old["powers"])
            case "SampledBlock":
                program = fields_of(fields_of(old["solution"])["program"])
                parts = {key: _reference(program[key]) for key in ("family", "statistics")}
                parts |= {key: old[key] for key in ("solution", "positions")}
                make_block(record, new("SampledPosterior", **parts), old["method"], old["powers"])


def _reference(record: Json) -> Json:
    return {"type": "reference", "id": record["id"]}


#: For each old version, what changes a description in place to the next one.
_STEPS: dict[int, Callable[[Json], None]] = {1: _from_version_1}


def upgrade(description: Json) -> None:
    """Change a description, in place, to the current version."""
    while (step := _STEPS.get(description["version"])) is not None:
        step(description)
        description["version"] += 1
