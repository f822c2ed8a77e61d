"""How to redo a floating-point computation exactly, for just the rows that a close comparison needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starfree.core.arrays import Floats, Ints
from starfree.core.dag import postorder

Numbers: TypeAlias = NDArray[Any]  # objects of type surds.Number


class Recipe:
    """The exact rows of a matrix, each entry being a Number times 2^exponent.

    `build` gets the row numbers that are wanted and, from each parent, the rows that `sources` names for them.
    """

    def __init__(
        self,
        exponent: int,
        parents: Sequence[Recipe],
        build: Callable[..., Numbers],
        sources: Callable[[Ints], Sequence[Ints]] | None = None,
    ) -> None:
        self.exponent = exponent
        self._parents = parents
        self._build = build
        self._sources = sources or (lambda rows: [rows] * len(parents))
        self._known: dict[int, Numbers] = {}

    def rows(self, wanted: Ints) -> Numbers:
        order = postorder([self], lambda recipe: recipe._parents)
        demand = {self: set(wanted.tolist())}
        work = []
        for recipe in reversed(order):
            if missing := sorted(row for row in demand.get(recipe, ()) if row not in recipe._known):
                sources = recipe._sources(np.array(missing))
                work.append((recipe, missing, sources))
                for parent, rows in zip(recipe._parents, sources, strict=True):
                    demand.setdefault(parent, set()).update(rows.tolist())
        for recipe, missing, sources in reversed(work):
            given = [parent._stored(rows) for parent, rows in zip(recipe._parents, sources, strict=True)]
            recipe._known.update(zip(missing, recipe._build(np.array(missing), *given), strict=True))
        return self._stored(wanted)

    def _stored(self, rows: Ints) -> Numbers:
        return np.array([self._known[row] for row in rows.tolist()], dtype=object)


def finest_exponent(array: Floats) -> int:
    """An e such that every entry is a whole multiple of 2^e: the largest, but at most 0."""
    fractional = array[array != np.rint(array)]
    if not fractional.size:
        return 0
    mantissas, exponents = _decompose(fractional)
    return int((exponents + np.bitwise_count((mantissas & -mantissas) - 1)).min())


def whole_numbers(array: Floats, exponent: int) -> Numbers:
    """array / 2^exponent, which must be whole, as Python integers."""
    mantissas, exponents = _decompose(array)
    shifts = exponents - exponent
    up, down = (np.maximum(way, 0).astype(object) for way in (shifts, -shifts))
    numbers: Numbers = mantissas.astype(object) << up >> down
    return numbers


def rescaled(numbers: Numbers, exponent: int, lower_exponent: int) -> Numbers:
    return numbers if exponent == lower_exponent else numbers * (1 << exponent - lower_exponent)


def _decompose(array: Floats) -> tuple[Ints, Ints]:
    fractions, exponents = np.frexp(array.astype(np.float64))
    return np.ldexp(fractions, 53).astype(np.int64), exponents.astype(np.int64) - 53
