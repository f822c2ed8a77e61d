"""Regular expressions with intersection and complement. Nodes are never changed, and compare by identity."""

from __future__ import annotations

from collections.abc import Iterable


class Regex:
    __slots__ = ("nullable", "parts")

    def __init__(self, parts: tuple[Regex, ...], nullable: bool) -> None:
        self.parts = parts
        self.nullable = nullable  # whether it matches the empty string


class Symbols(Regex):
    """One symbol that is among `members`, or if `negated` one of the alphabet that is not."""

    __slots__ = ("members", "negated")

    def __init__(self, members: Iterable[str], negated: bool = False) -> None:
        super().__init__((), False)
        self.members = frozenset(members)
        self.negated = negated

    def matches(self, symbol: str) -> bool:
        return (symbol in self.members) != self.negated


class Concat(Regex):
    """The parts in turn. With no parts, it is the empty string."""

    __slots__ = ("required",)

    def __init__(self, *parts: Regex) -> None:
        # The parts from this index on can all be skipped.
        self.required = next((end for end in range(len(parts), 0, -1) if not parts[end - 1].nullable), 0)
        super().__init__(parts, self.required == 0)


class Mention(Concat):
    """The empty string, written `x{0}` so that the symbols of x count as part of the alphabet."""

    __slots__ = ("unused",)

    def __init__(self, unused: Regex) -> None:
        super().__init__()
        self.unused = unused


class Union(Regex):
    """Any of the parts. With no parts, it matches nothing."""

    __slots__ = ()

    def __init__(self, *parts: Regex) -> None:
        super().__init__(parts, any(part.nullable for part in parts))


class Repeat(Regex):
    """From `low` to `high` copies of the body, where `high` is at least 1, or None for no bound."""

    __slots__ = ("body", "high", "low")

    def __init__(self, body: Regex, low: int, high: int | None) -> None:
        if isinstance(body, Repeat) and body.low <= 1:
            # The possible counts have no gaps. Left nested, (a?){1000} would be in 1,000 states at once.
            low, high, body = low * body.low, high and body.high and high * body.high, body.body
        self.body: Regex = body
        self.low: int = 0 if body.nullable else low
        self.high: int | None = high
        super().__init__((body,), self.low == 0)


class Intersection(Regex):
    __slots__ = ()

    def __init__(self, *parts: Regex) -> None:
        super().__init__(parts, all(part.nullable for part in parts))


class Complement(Regex):
    __slots__ = ()

    def __init__(self, part: Regex) -> None:
        super().__init__((part,), not part.nullable)


def parts_of(regex: Regex) -> tuple[Regex, ...]:
    return regex.parts
