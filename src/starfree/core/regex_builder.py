"""Building regexes that stay short. Equal expressions are one node, so each rewriting rule compares by identity."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from starfree.core.limits import MAX_REPETITION
from starfree.core.regex import Concat, Regex, Repeat, Symbols, Union

_LONGEST_FOLDED = 32  # factors in a body that is recognised next to its own repetition


class RegexBuilder:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, Regex] = {}
        self._copies: dict[Regex, int] = {}  # the largest product of nested counts, which a reader limits
        self.length: dict[Regex, int] = {}  # about how many characters each node takes to write
        self.weight = 0  # nodes and references to them so far
        self.empty_string = self._sequence(())

    def symbols(self, members: Iterable[str]) -> Regex:
        leaf = Symbols(members)
        return self._shared(leaf.members, leaf, len(leaf.members) if len(leaf.members) < 2 else 3)

    def repeat(self, body: Regex, low: int, high: int | None) -> Regex:
        if body is self.empty_string or (low, high) == (1, 1) or (body.nullable and high == 1):
            return body
        node = Repeat(body, low, high)
        length = self.length[node.body] + (1 if node.low <= 1 else 2) + 2 * bool(node.body.parts)
        return self._shared((Repeat, node.body, node.low, node.high), node, length, max(1, node.high or node.low))

    def concat(self, *parts: Regex) -> Regex:
        factors: list[Regex] = []
        for part in parts:
            following = _factors(part)
            used = self._fold(factors, following) if factors and following else 0
            factors += following[used:]
        return self._sequence(tuple(factors))

    def union(self, left: Regex, right: Regex) -> Regex:
        """Either one. Alternatives that start or end alike share that part."""
        choices = self._choices(left)
        for new in self._choices(right):
            for index, old in enumerate(choices):
                if merged := self._merged(old, new) or self._factored(old, new):
                    choices[index] = merged
                    break
            else:
                choices.append(new)
        return self._any_of(choices, left.nullable or right.nullable)

    def _shared(self, key: Hashable, node: Regex, length: int, count: int = 1) -> Regex:
        if key not in self._nodes:
            self._nodes[key], self.length[node] = node, length
            self._copies[node] = count * max(map(self._copies.__getitem__, node.parts), default=1)
            self.weight += 50 + len(node.parts)
        return self._nodes[key]

    def _sequence(self, factors: tuple[Regex, ...]) -> Regex:
        if len(factors) == 1:
            return factors[0]
        return self._shared((Concat, factors), Concat(*factors), sum(map(self.length.__getitem__, factors)))

    def _any_of(self, choices: list[Regex], nullable: bool) -> Regex:
        parts = tuple(dict.fromkeys(choices))
        if len(parts) > 1:
            length = 1 + len(parts) + sum(map(self.length.__getitem__, parts))
            either = self._shared((Union, frozenset(parts)), Union(*parts), length)
        else:
            either = parts[0] if parts else self.empty_string
        return self.repeat(either, 0, 1) if nullable else either

    def _choices(self, regex: Regex) -> list[Regex]:
        """The alternatives, except perhaps the empty string."""
        if isinstance(regex, Repeat) and regex.high == 1:
            regex = regex.body
        return list(regex.parts) if isinstance(regex, Union) else [] if regex is self.empty_string else [regex]

    def _counted(self, body: Regex, low: int, high: int | None) -> Regex | None:
        return self.repeat(body, low, high) if (high or low) * self._copies[body] <= MAX_REPETITION else None

    def _fold(self, factors: list[Regex], following: tuple[Regex, ...]) -> int:
        """Apply x{a,b} x{c,d} = x{a+c,b+d} where the two meet, and return how many of `following` it took in."""
        for body in (_counts(factors[-1])[0], _counts(following[0])[0]):
            span = len(_factors(body))
            if span > _LONGEST_FOLDED:
                continue
            taken, low, high = _leading_copies(tuple(factors[-span:][::-1]), body, _factors(body)[::-1])
            used, more_low, more_high = _leading_copies(following[:span], body, _factors(body))
            if (
                taken
                and used
                and (both := self._counted(body, low + more_low, high and more_high and high + more_high))
            ):
                factors[-taken:] = [both]
                return used
        return 0

    def _merged(self, old: Regex, new: Regex) -> Regex | None:
        """One node for two sets of symbols, or for two repetitions of one body with no gap between their counts."""
        if isinstance(old, Symbols) and isinstance(new, Symbols):
            return self.symbols(old.members | new.members)
        (body, low, high), (other, next_low, next_high) = sorted((_counts(old), _counts(new)), key=lambda c: c[1])
        if body is other and (high is None or next_low <= high + 1):
            return self._counted(body, low, high and next_high and max(high, next_high))
        return None

    def _factored(self, old: Regex, new: Regex) -> Regex | None:
        """x y z | x w z = x (y|w) z. The middle is not factored in turn, so nothing recurses."""
        first, second = _factors(old), _factors(new)
        if first[0] is not second[0] and first[-1] is not second[-1]:
            return None
        start = _common(first, second)
        end = _common(first[start:][::-1], second[start:][::-1])
        one, other = (self._sequence(factors[start : len(factors) - end]) for factors in (first, second))
        middle = self._merged(one, other) or self._any_of(
            self._choices(one) + self._choices(other), one.nullable or other.nullable
        )
        return self.concat(self._sequence(first[:start]), middle, self._sequence(first[len(first) - end :]))


def _factors(regex: Regex) -> tuple[Regex, ...]:
    return regex.parts if isinstance(regex, Concat) else (regex,)


def _counts(regex: Regex) -> tuple[Regex, int, int | None]:
    return (regex.body, regex.low, regex.high) if isinstance(regex, Repeat) else (regex, 1, 1)


def _leading_copies(factors: tuple[Regex, ...], body: Regex, spelt: tuple[Regex, ...]) -> tuple[int, int, int | None]:
    """How many of the first factors are copies of `body`, which is `spelt` out, and the least and most copies."""
    repeated, low, high = _counts(factors[0])
    return (1, low, high) if repeated is body else (len(spelt) * (factors == spelt), 1, 1)


def _common(first: tuple[Regex, ...], second: tuple[Regex, ...]) -> int:
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] is not pair[1])
    return next(differences, min(len(first), len(second)))
