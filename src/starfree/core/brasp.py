"""B-RASP: the nodes that it adds to `formula`.

A vector is a formula with one truth value per position i: an atom, an attention, or a Boolean combination of
vectors. A score or a value is a Boolean combination of vectors and of `at_j(vector)`.
"""

from __future__ import annotations

from collections.abc import Iterable

from starfree.core.dag import fold
from starfree.core.formula import FALSE, Formula, args_of, node, subformulas
from starfree.core.heads import Head


def at_j(vector: Formula) -> Formula:
    """The vector, read at the attended position."""
    return node("at_j", vector)


def attention(head: Head, score: Formula, value: Formula, default: Formula = FALSE) -> Formula:
    """`value` at the head's choice among the unmasked j where `score` holds, or the vector `default` if none does."""
    return node("attention", score, value, default, data=(head,))


def reading_j(roots: Iterable[Formula]) -> set[Formula]:
    """The subformulas that are not vectors, because they depend on j."""
    found: set[Formula] = set()
    for part in subformulas(roots):
        if part.op == "at_j" or (part.op != "attention" and not found.isdisjoint(part.args)):
            found.add(part)
    return found


def attention_depth(vector: Formula) -> int:
    """The deepest nesting of attentions."""
    depths: dict[Formula, int]
    depths = fold([vector], args_of, lambda part, below: max(below, default=0) + (part.op == "attention"))
    return depths[vector]
