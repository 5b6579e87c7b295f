"""A schema and the first rows, as text and as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

SHOWN_ROWS = 10
_CELL_CHARACTERS = 40
_SHOWN_COLUMNS = 30


def _cut(text: str | None) -> str:
    if text is None:
        return "null"
    plain = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: _CELL_CHARACTERS + 1])
    return plain if len(plain) <= _CELL_CHARACTERS else plain[: _CELL_CHARACTERS - 1] + "…"


@dataclass(frozen=True)
class Preview:
    names: list[str]
    types: list[str]
    #: One more than is shown, if there are more.
    rows: list[list[str | None]]

    def _lines(self) -> list[list[str]]:
        lines: list[Sequence[str | None]] = [self.names, self.types, *self.rows[:SHOWN_ROWS]]
        return [[_cut(cell) for cell in line[:_SHOWN_COLUMNS]] for line in lines]

    def _footer(self) -> str:
        count = len(self.rows)
        rows = (
            f"first {SHOWN_ROWS} rows"
            if count > SHOWN_ROWS
            else f"{count} row" + "s" * (count != 1)
        )
        if len(self.names) <= _SHOWN_COLUMNS:
            return rows
        return f"{rows}, {_SHOWN_COLUMNS} of {len(self.names)} columns"

    def text(self, title: str) -> str:
        if not self.names:
            return title
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(2, ["-" * width for width in widths])
        body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([title, *body, f"({self._footer()})"])

    def html(self, title: str) -> str:
        def row(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        # Jupyter would take text between dollar signs for a formula.
        page = f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p>'
        if self.names:
            names, types, *rows = self._lines()
            page += f"<table><thead>{row(names, 'th')}{row(types, 'td')}</thead><tbody>"
            page += "".join(row(cells, "td") for cells in rows)
            page += f"</tbody></table><small>{self._footer()}</small>"
        return page + "</div>"
