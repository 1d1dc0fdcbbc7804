"""Headings, sentences and tables, as text or as self-contained HTML.

Everything given to it is plain text; escaping happens here and nowhere else.
"""

import textwrap
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from math import floor, isfinite, log10
from os import PathLike
from pathlib import Path

WIDTH = 100
_MARGIN = 12

# Text takes the page's own colour, and tints are translucent, so that the same markup
# reads on a light and on a dark page.
_STYLE = """
.skdiversity {font: 15px/1.45 system-ui, sans-serif; max-width: 58em;
  overflow-wrap: anywhere}
.skdiversity h2 {font-size: 1.25em; margin: .4em 0}
.skdiversity h3 {font-size: 1.05em; margin: 1.2em 0 .3em; padding-bottom: .15em;
  border-bottom: 1px solid #8886}
.skdiversity p {margin: .35em 0}
.skdiversity table {border-collapse: collapse; margin: .6em 0; display: block;
  overflow-x: auto; color: inherit; font: inherit; font-variant-numeric: tabular-nums}
.skdiversity th, .skdiversity td {padding: .2em .7em; text-align: right;
  white-space: nowrap; border-bottom: 1px solid #8883}
.skdiversity tr > :first-child {text-align: left}
.skdiversity tr.marked {background: #e69f0038}
.skdiversity td.bar {min-width: 9em}
.skdiversity td.bar div {height: .7em; border-radius: 2px; background: #3a94cc}
.skdiversity summary {cursor: pointer; margin: .8em 0}
.skdiversity p.lead {font-size: 1.15em; font-weight: 600; margin: .6em 0}
.skdiversity pre {padding: .6em .8em; border-radius: 4px; background: #8882;
  color: inherit; white-space: pre-wrap}
.skdiversity img {max-width: 100%; border-radius: 4px; margin: .6em 0}
"""


@dataclass
class Table:
    """Rows of text under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: The rows to highlight.
    marked: Sequence[int] = ()
    #: In HTML, a bar of this length follows each row.
    bars: Sequence[float] = field(default_factory=list)
    #: Whether to left-align the columns and put a blank line before the table.
    is_left: bool = False


@dataclass
class Heading:
    text: str


@dataclass
class Lead:
    """A highlighted opening paragraph, or if `is_quiet`, a text-only closing note."""

    text: str
    is_quiet: bool = False


@dataclass
class Topic:
    """A paragraph with a word in the margin."""

    label: str
    text: str


@dataclass
class Folded:
    """A collapsible section, shown only in HTML."""

    title: str
    blocks: Sequence["Block"]


@dataclass
class Code:
    text: str


@dataclass
class Picture:
    """An image, drawn only when HTML is rendered."""

    description: str
    #: Gives a PNG, or None if it cannot be drawn.
    draw: Callable[[], bytes | None]


Block = str | Heading | Lead | Topic | Code | Picture | Table | Folded


def one_line(text: str, most: int = 28) -> str:
    """A user's name, made to fit a table cell or an axis."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= most else f"{text[: most - 8]}...{text[-5:]}"


def quoted(name: str) -> str:
    """A user's name inside a sentence."""
    return f"'{one_line(name)}'"


def number(value: float, digits: int = 3) -> str:
    """A number as text, with an exponent only for extreme values."""
    if not isfinite(value) or not 1e-4 <= abs(value) < 1e6:
        return f"{value:.{digits}g}"
    return f"{value:.{max(0, digits - 1 - floor(log10(abs(value))))}f}"


def to_text(title: str, blocks: Sequence[Block]) -> str:
    lines = textwrap.wrap(title, WIDTH)
    for previous, block in zip([None, *blocks], blocks):
        if isinstance(block, Topic):
            lines += [] if isinstance(previous, Topic) else [""]
            margin = " " * _MARGIN
            is_continued = isinstance(previous, Topic) and previous.label == block.label
            label = ("" if is_continued else block.label).ljust(_MARGIN)
            lines += textwrap.wrap(
                block.text, WIDTH, initial_indent=label, subsequent_indent=margin
            )
        elif isinstance(block, Table) and block.is_left:
            width = max(len(row[0]) for row in block.rows)
            rows = [block.header, *block.rows]
            lines += ["", *(f"  {name:{width}}   {cell}" for name, cell in rows)]
        elif isinstance(block, Heading):
            lines += ["", block.text]
        elif isinstance(block, Lead):
            lines += ["", *textwrap.wrap(block.text, WIDTH)]
        elif isinstance(block, Code):
            lines += textwrap.indent(block.text, "    ").splitlines()
        elif isinstance(block, str):
            lines += [""] if isinstance(previous, Lead) else []
            lines += textwrap.wrap(
                block, WIDTH, initial_indent="  ", subsequent_indent="  "
            )
        elif isinstance(block, Table):
            lines += _table_lines(*zip(block.header, *block.rows))
    return "\n".join(lines)


def _table_lines(names: Sequence[str], *columns: Sequence[str]) -> Iterator[str]:
    """Format a table, shortening names and then splitting columns to fit the width."""
    columns = tuple([one_line(cell, 40) for cell in column] for column in columns)
    widths = [max(map(len, column)) + 2 for column in columns]
    room = min(max(map(len, names)), 40, max(WIDTH - 2 - sum(widths), 20))
    if 2 + room + sum(widths) > WIDTH:
        half = len(columns) // 2
        yield from _table_lines(names, *columns[:half])
        yield from _table_lines(names, *columns[half:])
        return
    for name, *cells in zip(names, *columns):
        padded = "".join(cell.rjust(width) for cell, width in zip(cells, widths))
        yield f"  {one_line(name, room):{room}}{padded}".rstrip()


def _table_html(table: Table) -> str:
    longest = max(table.bars, default=0) or 1
    lines = ["<tr>" + "".join(f"<th>{escape(c)}</th>" for c in table.header) + "</tr>"]
    for i, row in enumerate(table.rows):
        cells = "".join(f"<td>{escape(cell)}</td>" for cell in row)
        if table.bars:
            share = max(table.bars[i], 0) / longest
            cells += f'<td class="bar"><div style="width: {share:.0%}"></div></td>'
        lines.append(
            ('<tr class="marked">' if i in table.marked else "<tr>") + cells + "</tr>"
        )
    return "<table>" + "\n".join(lines) + "</table>"


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    if isinstance(block, Table):
        return _table_html(block)
    if isinstance(block, Topic):
        return f"<p><strong>{escape(block.label)}.</strong> {escape(block.text)}</p>"
    if isinstance(block, Folded):
        inside = "\n".join(map(_html, block.blocks))
        return f"<details><summary>{escape(block.title)}</summary>{inside}</details>"
    if isinstance(block, Lead) and block.is_quiet:
        return ""  # it refers to details that the page already shows
    if isinstance(block, Picture):
        if (png := block.draw()) is None:
            return ""
        source = f"data:image/png;base64,{b64encode(png).decode()}"
        return f'<img src="{source}" alt="{escape(block.description)}">'
    forms = {
        Heading: "<h3>{}</h3>",
        Lead: '<p class="lead">{}</p>',
        Code: "<pre>{}</pre>",
    }
    return forms[type(block)].format(escape(block.text))


class Rendered:
    """An object that shows itself as text, in a notebook and in a file."""

    def _content(self) -> tuple[str, Sequence[Block]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return to_text(*self._content())

    def _repr_html_(self) -> str:
        title, blocks = self._content()
        parts = [f"<h2>{escape(title)}</h2>", *map(_html, blocks)]
        # These two classes stop MathJax, in notebooks and manuals, from typesetting
        # users' names.
        classes = "skdiversity tex2jax_ignore mathjax_ignore"
        body = "\n".join(parts)
        return f'<style>{_STYLE}</style>\n<div class="{classes}">\n{body}\n</div>'

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Render the results as a self-contained HTML page.

        The page has no scripts and loads no external resources.

        Parameters
        ----------
        path : str or path-like, default=None
            If given, the page is also written to this file.

        Returns
        -------
        html : str
            The HTML source of the page.
        """
        page = (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width">\n'
            '<meta name="color-scheme" content="light dark">\n'
            f"<title>{escape(self._content()[0])}</title>\n</head>\n"
            f'<body style="margin: 1.5em">\n{self._repr_html_()}\n</body>\n</html>\n'
        )
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page
