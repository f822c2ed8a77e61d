"""Seeded random regexes and automata, each with a slow verdict by its definition that shares no code with the package.

Every generator takes a `random.Random`.
"""

import json
from dataclasses import dataclass
from functools import cache

_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1), "{2}": (2, 2), "{2,}": (2, None), "{1,3}": (1, 3)}


@dataclass(frozen=True)
class RandomRegex:
    """`operator` is one of `| & ~`, a quantifier, "" for concatenation, or a leaf's text, which matches `symbols`."""

    operator: str
    parts: tuple = ()
    symbols: frozenset | None = None

    @property
    def text(self):
        texts = [part.text if part.symbols is not None else f"({part.text})" for part in self.parts]
        if self.operator == "~":
            return "~" + texts[0]
        if self.operator in ("", "|", "&"):
            return self.operator.join(texts)
        return "".join(texts) + self.operator

    def accepts(self, string):
        @cache
        def matches(node, start, end):
            if node.symbols is not None:
                return end == start + 1 and string[start] in node.symbols
            if node.operator in _QUANTIFIERS:
                return repeats(node.parts[0], *_QUANTIFIERS[node.operator], start, end)
            if node.operator == "":
                return in_turn(node.parts, start, end)
            verdicts = [matches(part, start, end) for part in node.parts]
            return {"|": any(verdicts), "&": all(verdicts), "~": not verdicts[0]}[node.operator]

        def in_turn(parts, start, end):
            if not parts:
                return start == end
            return any(matches(parts[0], start, cut) and in_turn(parts[1:], cut, end) for cut in range(start, end + 1))

        def repeats(body, low, high, start, end):
            reached = {start}
            for count in range(1 + (max(low, end - start) if high is None else high)):
                if count >= low and end in reached:
                    return True
                reached = {cut for at in reached for cut in range(at, end + 1) if matches(body, at, cut)}
            return False

        return matches(self, 0, len(string))


def random_regex(rng, alphabet="ab", size=6, boolean=True):
    """A regex with about `size` operators over single letters; load its `.text` with that alphabet.

    Without `boolean` it has no & or ~, and Python's `re` reads it too.
    """
    if size <= 0:
        first, second = rng.choice(alphabet), rng.choice(alphabet)
        leaves = [(first, {first})] * 5 + [(".", set(alphabet)), (f"[{first}{second}]", {first, second})]
        text, symbols = rng.choice([*leaves, (f"[^{first}]", set(alphabet) - {first})])
        return RandomRegex("") if rng.random() < 0.04 else RandomRegex(text, symbols=frozenset(symbols))
    operator = rng.choice([""] * 8 + ["|"] * 4 + ["*", "*", *_QUANTIFIERS] + ["&", "&", "~", "~", "~"] * boolean)
    left = rng.randrange(size)
    sizes = [left, size - 1 - left] if operator in ("", "|", "&") else [size - 1]
    return RandomRegex(operator, tuple(random_regex(rng, alphabet, part, boolean) for part in sizes))


@dataclass(frozen=True)
class RandomAutomaton:
    """It starts in state 0. Arrows are (source, symbol or None for ε, target)."""

    alphabet: tuple
    states: int
    accepting: frozenset
    arrows: tuple

    def accepts(self, string):
        reached, pending = set(), [(0, 0)]
        while pending:
            state, read = place = pending.pop()
            if place not in reached:
                reached.add(place)
                for source, symbol, target in self.arrows:
                    if source == state and (symbol is None or [symbol] == list(string[read : read + 1])):
                        pending.append((target, read + (symbol is not None)))
        return any((state, len(string)) in reached for state in self.accepting)

    def json_text(self):
        """The contents of a .json file, which has no way to write an ε-arrow."""
        rows = [[[] for _ in self.alphabet] for _ in range(self.states)]
        for source, symbol, target in self.arrows:
            rows[source][self.alphabet.index(symbol)].append(target)
        return json.dumps(
            {"alphabet": self.alphabet, "start": 0, "accepting": sorted(self.accepting), "transitions": rows}
        )

    def att_text(self):
        """The contents of a .att file. An unreachable state mentions every symbol."""
        arrows = [(0, None, 0), *self.arrows, *((self.states, symbol, self.states) for symbol in self.alphabet)]
        lines = [f"{source} {target} {symbol or '<eps>'}" for source, symbol, target in arrows]
        return "\n".join(lines + [str(state) for state in self.accepting]) + "\n"


def random_dfa(rng, alphabet="ab", states=4, missing=0.0):
    """Each arrow is left out with probability `missing`."""
    cells = [(state, symbol) for state in range(states) for symbol in alphabet if rng.random() >= missing]
    arrows = tuple((state, symbol, rng.randrange(states)) for state, symbol in cells)
    return RandomAutomaton(tuple(alphabet), states, _random_states(rng, states), arrows)


def random_nfa(rng, alphabet="ab", states=4, epsilon=True):
    labels = [*alphabet, *alphabet] + [None] * epsilon
    count = rng.randint(states, 2 * states * len(alphabet))
    arrows = tuple((rng.randrange(states), rng.choice(labels), rng.randrange(states)) for _ in range(count))
    return RandomAutomaton(tuple(alphabet), states, _random_states(rng, states), arrows)


def _random_states(rng, states):
    return frozenset(rng.sample(range(states), rng.randint(1, max(1, states // 2))))


def walk(dfa, string):
    """The verdict of one of the package's DFAs, a step at a time."""
    state = 0
    for symbol in string:
        state = dfa.transitions[state, dfa.alphabet.index(symbol)]
    return bool(dfa.accepting[state])
