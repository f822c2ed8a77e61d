"""What the printers of LTL, FO and B-RASP share: parentheses, names for shared parts, declarations and labels.

A notation supplies a layout for each node. Text is written from an explicit stack, in time linear in its length.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from starfree.core.formula import Document, Formula
from starfree.syntax import words
from starfree.syntax.errors import shorten

# How tightly a form binds. A quantifier binds like a unary operator on its left, and has no end on its right.
LOOSEST, IMPLIES, OR, XOR, AND, TEMPORAL, UNARY, QUANTIFIER, ATOM = range(9)

Piece: TypeAlias = str | tuple[Formula, int]  # text, or an argument and the loosest form that may stand there bare
Layout: TypeAlias = tuple[int, Sequence[Piece]]

LABEL_LENGTH = 80

_INFIX = {
    "iff": (LOOSEST, IMPLIES, " <-> ", IMPLIES),
    "implies": (IMPLIES, OR, " -> ", IMPLIES),
    "or": (OR, OR, " | ", XOR),
    "xor": (XOR, XOR, " xor ", AND),
    "and": (AND, AND, " & ", TEMPORAL),
}


def atom(text: str) -> Layout:
    return ATOM, [text]


def connective_layout(formula: Formula) -> Layout:
    if formula.op == "not":
        return UNARY, ["!", (formula.args[0], UNARY)]
    binding, left, sign, right = _INFIX[formula.op]
    return binding, [(formula.args[0], left), sign, (formula.args[1], right)]


def write(top: Layout, layout_of: Callable[[Formula], Layout]) -> str:
    """The text of a layout, with only the parentheses that it needs to read back as the same formula."""
    written: list[str] = []
    # Each piece comes with whether it is the last before a closing parenthesis or the end.
    pending = _stacked(top[1], True)
    while pending:
        piece, is_last = pending.pop()
        if isinstance(piece, str):
            written.append(piece)
            continue
        binding, pieces = layout_of(piece[0])
        if binding < piece[1] or (binding == QUANTIFIER and not is_last):
            written.append("(")
            pending.append((")", False))
            is_last = True
        pending += _stacked(pieces, is_last)
    return "".join(written)


def _stacked(pieces: Sequence[Piece], is_last: bool) -> list[tuple[Piece, bool]]:
    return [(piece, is_last and index == 0) for index, piece in enumerate(reversed(pieces))]


def labels(
    parts: Iterable[Formula], layout_of: Callable[[Formula], Layout], names: Mapping[Formula, str]
) -> dict[Formula, str]:
    """Each part's name, or the start of its text. Each is built from its arguments' labels, in constant time."""
    made: dict[Formula, Layout] = {}
    for part in parts:
        binding, pieces = atom(names[part]) if part in names else layout_of(part)
        made[part] = binding, [shorten(write((binding, pieces), made.__getitem__), LABEL_LENGTH)]
    return {part: str(pieces[0]) for part, (_, pieces) in made.items()}


def first_names(document: Document) -> dict[Formula, str]:
    """The first name of each named formula. An atom is clearer than any name for it."""
    return {formula: name for name, formula in reversed(list(document.names.items())) if formula.args}


def shared_parts(uses: Iterable[Formula], is_atom: Callable[[Formula], bool]) -> set[Formula]:
    """The formulas with several uses that are worth a name, as atoms and negated atoms are not."""
    repeated = (part for part, count in Counter(uses).items() if count > 1)
    return {part for part in repeated if not is_atom(part.args[0] if part.op == "not" else part)}


class Namer:
    """Gives out names that no keyword, symbol, predicate or other definition has."""

    def __init__(self, document: Document, vocabulary: dict[str, str], stem: str, taken: Iterable[str] = ()) -> None:
        predicates = (part.data[0] for part in document.parts if part.op == "predicate")
        self._taken = {*taken, *predicates}
        kept = {name for name in document.names if words.is_name(name, vocabulary) and name not in self._taken}
        self._taken |= kept
        self._numbered = (f"{stem}{number}" for number in itertools.count(1))
        # The document's own names, replaced where this notation cannot use them.
        self.own = {name: name if name in kept else self.fresh() for name in document.names}

    def fresh(self) -> str:
        return next(name for name in self._numbered if name not in self._taken)


def declarations(document: Document) -> list[str]:
    lines = []
    if document.alphabet:
        bare = (s if words.is_word(s) and not s.startswith("Q_") else words.quoted(s) for s in document.alphabet)
        lines.append(f"alphabet {', '.join(bare)};")
    if document.accepts_empty is not None:
        lines.append(f"empty {'accept' if document.accepts_empty else 'reject'};")
    return lines


def atom_at(formula: Formula, variable: str) -> str:
    """A symbol, a MOD or a predicate, in FO or B-RASP."""
    if formula.op == "mod":
        return f"MOD({formula.data[0]}, {formula.data[1]}, {variable})"
    return f"{words.with_q(formula.data[0]) if formula.op == 'symbol' else formula.data[0]}({variable})"
