"""Tables as plain text and as HTML."""

from collections.abc import Collection, Sequence
from html import escape
from typing import NamedTuple


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[int] = ()  # the columns to align right
    code: Collection[int] = ()  # those to set in a fixed-width font

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.rjust(widths[i]) if i in self.numeric else cell.ljust(widths[i])
                for i, cell in enumerate(line)
            ).rstrip()
            for line in lines
        )

    def html(self, caption: str) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            parts = []
            for i, cell in enumerate(cells):
                style = f"text-align: {'right' if i in self.numeric else 'left'}"
                style += "; font-family: monospace" if i in self.code and tag == "td" else ""
                parts.append(f'<{tag} style="{style}">{escape(cell)}</{tag}>')
            return f"<tr>{''.join(parts)}</tr>"

        body = "".join(row("td", cells) for cells in self.rows)
        # The classes keep a notebook from reading the text between two dollar signs as TeX.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f'<caption style="caption-side: top; text-align: left">{escape(caption)}</caption>'
            f"<thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>"
        )
