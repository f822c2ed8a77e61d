"""What the readers of automaton files share: numbering the states and symbols that a file names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from starfree.core.alphabet import Alphabet, nfc
from starfree.core.automata import EPSILON, Nfa
from starfree.core.limits import MAX_STATES, require_at_most


def numbered_nfa(
    arrows: Sequence[tuple[Hashable, str | None, Hashable]],
    starts: Iterable[Hashable],
    accepting: Iterable[Hashable],
    states: Iterable[Hashable] = (),
) -> Nfa:
    """An automaton from arrows (source, symbol or None for ε, target). Its alphabet is their symbols, sorted."""
    number: dict[Hashable, int] = {}

    def numbers(names: Iterable[Hashable]) -> list[int]:
        return [number.setdefault(name, len(number)) for name in names]

    first = numbers(dict.fromkeys(starts))
    numbers(states)
    labels = {label for _, label, _ in arrows}
    alphabet = Alphabet(sorted({nfc(label) for label in labels if label is not None}))
    index = {label: EPSILON if label is None else alphabet.indexes[nfc(label)] for label in labels}
    columns = [
        numbers([source for source, _, _ in arrows]),
        [index[label] for _, label, _ in arrows],
        numbers([target for _, _, target in arrows]),
    ]
    final = frozenset(numbers(accepting))
    require_at_most(len(number), MAX_STATES, "the number of states")
    return Nfa(alphabet, len(number), tuple(first), final, np.array(columns, dtype=np.intp).T)
