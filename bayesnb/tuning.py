"""Nested parameters, by which scikit-learn's searches reach into families and priors."""

import copy
import reprlib
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Self


class Tunable:
    """An immutable value whose options scikit-learn can search, as in `features__prior__alpha`."""

    def options(self) -> dict[str, Any]:
        record: Any = self
        return {field.name: getattr(self, field.name) for field in fields(record)}

    def with_options(self, **changes: Any) -> Self:
        record: Any = self
        changed: Self = replace(record, **changes)
        return changed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, and with `deep` those of any prior among them."""
        return with_nested(self.options()) if deep else self.options()

    def __sklearn_clone__(self) -> Self:
        return self


def _options_within(value: Any) -> dict[str, Any]:
    """A family's or prior's options, or the families and priors in a mapping, by their names."""
    if isinstance(value, Tunable):
        return value.options()
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items() if isinstance(item, Tunable)}
    return {}


def with_nested(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, and all those within them under names such as `features__Age__prior`."""
    found = dict(options)
    for name, value in options.items():
        found |= {f"{name}__{k}": v for k, v in with_nested(_options_within(value)).items()}
    return found


def changed_within(value: Any, changes: Mapping[str, Any], where: str) -> Any:
    """A copy of a family, prior or mapping with the `changes`, named as `with_nested` does."""
    known = _options_within(value)
    changed = {name: new for name, new in changes.items() if name in known}
    nested: dict[str, dict[str, Any]] = {}
    for path in changes.keys() - changed.keys():
        # The longest name wins, since a column's may itself hold two underscores.
        name = max((k for k in known if path.startswith(f"{k}__")), key=len, default=None)
        if name is None:
            hint = f"It has {list(known)}." if known else "Declare a family or prior there first."
            raise ValueError(f"{where} is {reprlib.repr(value)}, which has no {path!r}. {hint}")
        nested.setdefault(name, {})[path.removeprefix(f"{name}__")] = changes[path]
    for name, inner in nested.items():
        changed[name] = changed_within(changed.get(name, known[name]), inner, f"{where}__{name}")
    if isinstance(value, Tunable):
        return value.with_options(**changed)
    mapping = copy.copy(value) if isinstance(value, dict) else dict(value)
    mapping.update({key: changed[str(key)] for key in value if str(key) in changed})
    return mapping
