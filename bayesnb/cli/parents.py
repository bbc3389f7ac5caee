"""From the texts of `--parent` to the `parents` of a model."""

from bayesnb.cli.columns import columns_named
from bayesnb.data.errors import show
from bayesnb.files.reader import DataFile


def declared_parents(file: DataFile, texts: list[str], target: str) -> dict[str, str]:
    """Each child's parent, under the file's own names. "learn" declares none."""
    if "learn" in texts:
        if set(texts) != {"learn"}:
            raise ValueError("--parent learn chooses all the parents, so it takes no others.")
        return {}
    parents: dict[str, str] = {}
    for text in texts:
        left, right = _sides(file, text)
        (parent,), children = file.find_columns([right]), columns_named(file, [left])
        if target in (parent, *children):
            raise ValueError(
                f"{show(target)} is the target, on which every column already depends. Leave it "
                "out of --parent."
            )
        for child in children:
            if parents.setdefault(child, parent) != parent:
                raise ValueError(
                    f"A column has one parent, but {show(child)} is given {show(parents[child])} "
                    f"and {show(parent)}."
                )
    return parents


def _sides(file: DataFile, text: str) -> tuple[str, str]:
    """The text before and after the sign. A name may hold one too."""
    splits = [(text[:i].strip(), text[i + 1 :].strip()) for i, c in enumerate(text) if c == "="]
    if not (splits := [sides for sides in splits if all(sides)]):
        raise ValueError(f"--parent takes CHILD=PARENT or learn, but it is given {show(text)}.")
    return max(splits, key=lambda sides: sum(side in file.names for side in sides))
