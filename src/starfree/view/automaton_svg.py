"""A small automaton as a picture. States stand in a row; arrows to the right pass above it, and those back below."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from starfree.view.lettering import LETTER
from starfree.view.render import render

_RADIUS = 16
_LOOP = 46  # how far a loop reaches above the row
_RISE = 40  # how much further an arc reaches for each state that it spans


class _Arrow(NamedTuple):
    path: str
    tip: str
    label: str
    x: float  # of the label
    y: float


def automaton_svg(
    states: Sequence[int], starts: Collection[int], accepting: Collection[int], edges: Mapping[tuple[int, int], str]
) -> str:
    order = _breadth_first(states, starts, edges)
    spacing = max(84, 2 * _RADIUS + 24 + LETTER * max(map(cell_len, edges.values()), default=0))
    place = {state: spacing * (0.6 + at) for at, state in enumerate(order)}
    arrows = [_arrow(place[source], place[target], spacing, label) for (source, target), label in edges.items()]
    heights = [-_RADIUS, _RADIUS, *(arrow.y for arrow in arrows)]
    return render(
        "automaton.svg",
        states=[(state, place[state], state in starts, state in accepting) for state in order],
        arrows=arrows,
        radius=_RADIUS,
        top=math.floor(min(heights)) - 20,
        width=math.ceil(spacing * (len(order) + 0.2)),
        height=math.ceil(max(heights) - min(heights)) + 36,
    )


def _breadth_first(states: Sequence[int], starts: Collection[int], edges: Collection[tuple[int, int]]) -> list[int]:
    order = list(starts)
    for state in order:  # which grows meanwhile
        order += [target for source, target in edges if source == state and target not in order]
    return order + [state for state in states if state not in order]


def _arrow(start: float, end: float, spacing: float, label: str) -> _Arrow:
    span, middle = round((end - start) / spacing), (start + end) / 2
    points: list[tuple[float, float]]  # of a cubic curve
    if span == 0:
        points = [(start - 7, -14), (start - 22, -_LOOP - 8), (end + 22, -_LOOP - 8), (end + 7, -14)]
    elif span == 1:
        points = [(start + _RADIUS, 0), (middle, 0), (middle, 0), (end - _RADIUS, 0)]
    else:
        way = 1 if span > 0 else -1
        reach = -way * (_RISE * abs(span) + (_LOOP / 2 if span > 0 else 0))
        side = way * 32
        points = [(start + 13 * way, -9 * way), (start + side, reach), (end - side, reach), (end - 13 * way, -9 * way)]
    (from_x, from_y), (to_x, to_y) = points[-2:]
    angle = math.degrees(math.atan2(to_y - from_y, to_x - from_x))
    apex = (points[0][1] + 3 * points[1][1]) / 4
    first, *others = (f"{x:.1f} {y:.1f}" for x, y in points)
    tip = f"translate({others[-1]}) rotate({angle:.0f})"
    return _Arrow(f"M{first}C{' '.join(others)}", tip, label, middle, apex + (14 if span < 0 else -5))
