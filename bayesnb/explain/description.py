"""A fitted model at a glance."""

from dataclasses import dataclass

from bayesnb.arrays import Names
from bayesnb.model.fitted import Fitted
from bayesnb.printing import Report, Section

_LINES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Description(Report):
    """The classes and columns of a fitted model, for a terminal or a notebook."""

    fitted: Fitted

    def _sections(self) -> list[Section]:
        fitted = self.fitted
        counts, shares = fitted.training.class_counts, fitted.class_prior.probabilities()
        classes = [
            [label, f"{count:,.10g}", f"{share:.4f}"]
            for label, count, share in zip(fitted.classes[:_LINES], counts, shares, strict=False)
        ]
        columns = [[_few(block.columns), repr(block.family)] for block in fitted.blocks[:_LINES]]
        reasons = dict.fromkeys(fitted.left_out.values())
        columns += [
            [_few([name for name, why in fitted.left_out.items() if why == reason]), reason]
            for reason in reasons
        ]
        title = f'Fitted to {counts.sum():,.10g} rows by method="{fitted.settings.method}"'
        title = title if counts.any() else "Stated as tables, with no data"
        return [
            Section(title, ["class", "rows", "prior"], classes, _more(len(counts), "classes")),
            Section(
                "Features", ["columns", "family"], columns, _more(len(fitted.blocks), "families"), 2
            ),
        ]


def _few(names: Names) -> str:
    more = f" and {len(names) - 6:,} more" if len(names) > 6 else ""
    return ", ".join(map(str, names[:6])) + more


def _more(n: int, what: str) -> list[str]:
    return [f"... and {n - _LINES:,} more {what}"] if n > _LINES else []
