"""Strings that prove a "no". Each can be checked by running it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from starfree.core.alphabet import Alphabet, quote


def shown(alphabet: Alphabet, symbols: list[str]) -> str:
    """A string as it appears in a sentence."""
    return quote(alphabet.spell(symbols))


class _Fields(dict[str, Any]):
    """A witness reads both as an object and as its JSON form, and `json.dumps` takes it as it is."""

    def __post_init__(self) -> None:
        self.update(vars(self))


@dataclass(frozen=True, eq=False)
class Counter(_Fields):
    """Whether prefix·loopᵏ·suffix is accepted depends on k mod period, and is not constant."""

    prefix: list[str]
    loop: list[str]
    suffix: list[str]
    period: int

    def explain(self, alphabet: Alphabet) -> str:
        before = f"{shown(alphabet, self.prefix)}, then " if self.prefix else ""
        after = f", then {shown(alphabet, self.suffix)}" if self.suffix else ""
        return (
            f"whether it accepts {before}k copies of {shown(alphabet, self.loop)}{after} depends on k mod {self.period}"
        )


@dataclass(frozen=True, eq=False)
class HiddenCounter(Counter):
    """A counter that positions cannot follow: copies of `idle`, as long as `loop`, change nothing."""

    idle: list[str]

    def explain(self, alphabet: Alphabet) -> str:
        return (
            f"{super().explain(alphabet)}, and copies of the equally long {shown(alphabet, self.idle)} among them "
            "change nothing, so positions do not reveal k"
        )


@dataclass(frozen=True, eq=False)
class StringPair(_Fields):
    """Two strings that the language separates and some kind of transformer cannot."""

    accepted: list[str]
    rejected: list[str]

    def explain(self, alphabet: Alphabet) -> str:
        return f"{shown(alphabet, self.accepted)} is in the language and {shown(alphabet, self.rejected)} is not"


@dataclass(frozen=True, eq=False)
class Permutation(_Fields):
    """In a DFA, `loop` leads from each of two or more states to the next, and from the last to the first."""

    loop: list[str]
    states: list[str]  # as the file names them

    def explain(self, alphabet: Alphabet) -> str:
        cycle = " → ".join(quote(state) for state in [*self.states, self.states[0]])
        return f"{shown(alphabet, self.loop)} moves the states round the cycle {cycle}"
