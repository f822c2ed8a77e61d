"""A trace as plain text. Positions that do not fit the width go on in a further block."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells

from starfree.view.excerpt import GAP, Excerpt
from starfree.view.lettering import visible, visible_symbol

_NARROWEST = 24
_INDENT = "  "


def table(excerpt: Excerpt, width: int) -> str:
    width = max(width, _NARROWEST)
    lines = _wrapped(excerpt.title, width)
    if excerpt.positions:
        lines += _blocks(excerpt, width)
    lines.append("")
    for remark in excerpt.remarks:
        lines += _wrapped(remark, width)
    return "\n".join([*lines, excerpt.verdict])


def _blocks(excerpt: Excerpt, width: int) -> Iterator[str]:
    entries = list(_entries(excerpt, longest_symbol=min(24, width // 3)))
    widths = [1 + max(map(cell_len, column)) for column in zip(*(cells for _, cells in entries if cells), strict=True)]
    # Titles get what the values leave over, but at least half, and never so much that no column fits.
    longest = max(cell_len(title) for title, _ in entries) + 1
    margin = min(longest, max(width - sum(widths), width // 2), width - max(widths))
    titles = [_wrapped(title, margin) for title, _ in entries]
    for block in _fitting(widths, width - margin):
        yield ""
        for (*above, last), (_, cells) in zip(titles, entries, strict=True):
            yield from above
            values = "".join(_padding(cells[at], widths[at]) + cells[at] for at in block) if cells else ""
            yield (last + _padding(last, margin) + values).rstrip()


def _entries(excerpt: Excerpt, longest_symbol: int) -> Iterator[tuple[str, list[str]]]:
    """Each line's title and cells. A heading has no cells."""
    positions = excerpt.positions
    yield "position", ["…" if at == GAP else str(at) for at in positions]
    yield "symbol", ["…" if at == GAP else visible_symbol(excerpt.symbols[at], longest_symbol) for at in positions]
    for section, rows in excerpt.sections:
        yield section, []
        for row in rows:
            yield _INDENT + visible(row.title), excerpt.cells(row)


def _fitting(widths: Sequence[int], room: int) -> Iterator[range]:
    first = used = 0
    for at, width in enumerate(widths):
        if used + width > room and at > first:
            yield range(first, at)
            first, used = at, 0
        used += width
    yield range(first, len(widths))


def _wrapped(text: str, width: int) -> list[str]:
    indent = 2 * _INDENT if text.startswith(_INDENT) else ""
    lines = textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False)
    # textwrap counts characters, and some take two columns.
    return [piece for line in lines for piece in chop_cells(line, width)] or [""]


def _padding(text: str, width: int) -> str:
    return " " * (width - cell_len(text))
