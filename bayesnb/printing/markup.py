"""Tables in HTML."""

from collections.abc import Iterable, Sequence

#: The HTML classes that keep Jupyter from reading the text between two "$" as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]], n_left: int) -> str:
    """A table of cells that are HTML already. Those after the first `n_left` align to the right."""

    def line(cells: Sequence[str], tag: str) -> str:
        written = (
            f'<{tag} style="text-align: {"left" if j < n_left else "right"}; '
            f'white-space: pre-wrap">{cell}</{tag}>'
            for j, cell in enumerate(cells)
        )
        return f"<tr>{''.join(written)}</tr>"

    head = f"<thead>{line(header, 'th')}</thead>" if header else ""
    body = "".join(line(cells, "td") for cells in rows)
    return f'<table class="{NO_MATH}" style="margin-left: 0">{head}<tbody>{body}</tbody></table>'
