"""Random texts of LTL, FO and B-RASP, each with a naive evaluator that shares no code with the package.

`random_ltl(seed)`, `random_fo(seed)` and `random_brasp(seed)` give a `Case`: its `text` declares the alphabet, and
`accepts(string)` follows the definition word for word. `cases(random_ltl)` is the Hypothesis strategy.
"""

import operator
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from hypothesis import strategies as st
from oracles import VISIBLE

CONNECTIVES = {
    "&": lambda p, q: p and q,
    "|": lambda p, q: p or q,
    "xor": lambda p, q: p != q,
    "->": lambda p, q: q or not p,
    "<->": lambda p, q: p == q,
}
PAST = ("Y", "WY", "O", "H", "since", "S", "first")
FUTURE = ("X", "WX", "F", "G", "until", "U", "R", "W", "last")
RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
MASKS = {"j<i": "j<i", "j<=i": "j<=i", "i<j": "j>i", "i<=j": "j>=i", "1": "none"}


@dataclass
class Case:
    text: str
    alphabet: str
    accepts: Callable = field(repr=False)  # of a sequence of symbols; only FO takes the empty one
    tree: object = field(repr=False)  # nested tuples


def cases(generator, **options):
    return st.integers(0, 2**32).map(lambda seed: generator(seed, **options))


def _case(alphabet, lines, accepts, tree):
    return Case("\n".join([f"alphabet {', '.join(alphabet)};", *lines]), alphabet, accepts, tree)


def _residue(rng):
    modulus = rng.randint(1, 3)
    return modulus, rng.randrange(modulus)


def _split(rng, size):
    left = rng.randrange(size)
    return left, size - 1 - left


def random_ltl(seed, alphabet="ab", size=6, operators=PAST + FUTURE, mod=True, at_first=False):
    """A formula of up to `size` operators. With `at_first` it is meant for ltlf:."""
    rng = random.Random(seed)

    def grow(size):
        if size == 0:
            if rng.random() < 0.75:
                return ("symbol", rng.choice(alphabet))
            ends = [(end,) for end in ("first", "last") if end in operators]
            return rng.choice([("true",), ("false",), *ends, *([("MOD", *_residue(rng))] * 2 if mod else [])])
        temporal = [op for op in operators if op not in ("first", "last")]
        op = rng.choice(temporal if temporal and rng.random() < 0.55 else ["!", *CONNECTIVES])
        if op in ("!", "Y", "WY", "O", "H", "X", "WX", "F", "G"):
            return (op, grow(size - 1))
        return (op, *map(grow, _split(rng, size)))

    tree = grow(rng.randint(size // 2, size))
    return _case(alphabet, [ltl_text(tree)], lambda w: ltl_holds(tree, w, 0 if at_first else len(w) - 1), tree)


def ltl_text(tree):
    op, *args = tree
    if op == "symbol":
        return f"Q_{args[0]}"
    if op == "MOD":
        return "MOD({}, {})".format(*args)
    parts = [f"({ltl_text(arg)})" for arg in args]
    return f" {op} ".join(parts) if len(parts) == 2 else op + "".join(parts)


def ltl_holds(tree, w, position):
    n = len(w)

    @cache
    def at(tree, i):
        op, *args = tree
        if op in CONNECTIVES:
            return CONNECTIVES[op](at(args[0], i), at(args[1], i))
        p, q = (lambda k: at(args[0], k)), (lambda k: at(args[1], k))
        return {
            "symbol": lambda: w[i] == args[0],
            "MOD": lambda: i % args[0] == args[1],
            "true": lambda: True,
            "false": lambda: False,
            "first": lambda: i == 0,
            "last": lambda: i == n - 1,
            "!": lambda: not p(i),
            "Y": lambda: i > 0 and p(i - 1),
            "WY": lambda: i == 0 or p(i - 1),
            "X": lambda: i < n - 1 and p(i + 1),
            "WX": lambda: i == n - 1 or p(i + 1),
            "O": lambda: any(map(p, range(i + 1))),
            "H": lambda: all(map(p, range(i + 1))),
            "F": lambda: any(map(p, range(i, n))),
            "G": lambda: all(map(p, range(i, n))),
            "since": lambda: any(q(j) and all(map(p, range(j + 1, i))) for j in range(i)),
            "S": lambda: any(q(j) and all(map(p, range(j + 1, i + 1))) for j in range(i + 1)),
            "until": lambda: any(q(j) and all(map(p, range(i + 1, j))) for j in range(i + 1, n)),
            "U": lambda: any(q(j) and all(map(p, range(i, j))) for j in range(i, n)),
            "R": lambda: all(q(j) or any(map(p, range(i, j))) for j in range(i, n)),
            "W": lambda: all(p(j) or any(map(q, range(i, j + 1))) for j in range(i, n)),
        }[op]()

    return at(tree, position)


def random_fo(seed, alphabet="ab", size=7, mod=True, free=""):
    """A formula whose free variables are among `free`. Definitions reuse x, y and z, which invites capture."""
    rng = random.Random(seed)
    definitions = {}

    def atom(scope):
        x, y = rng.choice(scope + scope[-1] * 3), rng.choice(scope)
        kind = rng.random()
        if definitions and kind < 0.3:
            name = rng.choice(list(definitions))
            return ("call", name, *definitions[name], [rng.choice(scope) for _ in definitions[name][0]])
        if mod and kind > 0.9:
            return ("MOD", *_residue(rng), x)
        return (rng.choice(list(RELATIONS)), x, y) if x != y and kind < 0.7 else ("symbol", rng.choice(alphabet), x)

    def grow(size, scope):
        if size <= 0 and scope:
            return atom(scope)
        if not scope or rng.random() < 0.45:
            quantifier, variable = rng.choice(["exists", "forall"]), rng.choice("xyz")
            body = grow(size - 1, scope + variable)
            if scope and scope[-1] != variable and rng.random() < 0.8:  # unguarded, most formulas are trivial
                guard = (rng.choice(["<", ">", "<", ">", "<=", "!="]), variable, scope[-1])
                body = ("&" if quantifier == "exists" else "->", guard, body)
            return (quantifier, variable, body)
        op = rng.choice(["!", "&", *CONNECTIVES])
        return (op, grow(size - 1, scope)) if op == "!" else (op, *(grow(part, scope) for part in _split(rng, size)))

    for number in range(rng.randint(0, 2)):
        parameters = "".join(rng.sample("xyz", rng.randint(1, 2)))
        definitions[f"D{number}"] = (parameters, grow(size // 2, parameters))
    tree = grow(size, free)
    lines = [f"{name}({', '.join(names)}) := {fo_text(body)};" for name, (names, body) in definitions.items()]
    return _case(alphabet, [*lines, fo_text(tree)], lambda w, **at: fo_holds(tree, w, at), tree)


def fo_text(tree):
    op, *args = tree
    if op == "symbol":
        return "Q_{}({})".format(*args)
    if op == "MOD":
        return "MOD({}, {}, {})".format(*args)
    if op == "call":
        return f"{args[0]}({', '.join(args[3])})"
    if op in RELATIONS:
        return f" {op} ".join(args)
    if op in ("exists", "forall"):
        return f"{op} {args[0]}. {fo_text(args[1])}"
    return f"!({fo_text(args[0])})" if op == "!" else f" {op} ".join(f"({fo_text(arg)})" for arg in args)


def fo_holds(tree, w, at):
    op, *args = tree
    if op == "symbol":
        return w[at[args[1]]] == args[0]
    if op == "MOD":
        return at[args[2]] % args[0] == args[1]
    if op == "call":
        return fo_holds(args[2], w, {name: at[given] for name, given in zip(args[1], args[3], strict=True)})
    if op in RELATIONS:
        return RELATIONS[op](at[args[0]], at[args[1]])
    if op in ("exists", "forall"):
        return (any if op == "exists" else all)(fo_holds(args[1], w, at | {args[0]: i}) for i in range(len(w)))
    values = [fo_holds(arg, w, at) for arg in args]
    return not values[0] if op == "!" else CONNECTIVES[op](*values)


def random_brasp(seed, alphabet="ab", lines=4, masks=tuple(MASKS), sides=("rightmost", "leftmost"), mod=True):
    """A program whose scores and values read both i and j. Its `tree` maps each name to its definition."""
    rng = random.Random(seed)
    program = {}

    def grow(size, variables):
        if size:
            op = rng.choice(["!", *CONNECTIVES])
            sizes = [size - 1] if op == "!" else _split(rng, size)
            return (op, *(grow(part, variables) for part in sizes))
        variable, kind = rng.choice(variables), rng.random()
        if program and kind < 0.5:
            return ("name", rng.choice([*program, *list(program)[-1:] * 2]), variable)
        if kind > 0.85:
            return rng.choice([("0",), ("1",), *([("MOD", *_residue(rng), variable)] if mod else [])])
        return ("symbol", rng.choice(alphabet), variable)

    choice = None
    for number in range(rng.randint(1, lines)):
        if choice is None or rng.random() < 0.7:  # otherwise, two attentions share a head and a score
            score = ("1",) if rng.random() < 0.2 else grow(rng.randint(0, 3), rng.choice(["j", "ij", "ij"]))
            choice = (rng.choice(sides), rng.choice(masks), score)
        default = rng.choice([("0",), ("1",), grow(rng.randint(0, 1), "i")])
        attention = (*choice, grow(rng.randint(0, 2), rng.choice(["j", "ij"])), default)
        program[f"P{number}"] = attention if rng.random() < 0.8 else grow(rng.randint(0, 3), "i")
    text = [f"{name}(i) := {brasp_text(tree)}" for name, tree in program.items()]
    return _case(alphabet, text, lambda w: brasp_vectors(program, w)[list(program)[-1]][-1], program)


def brasp_text(tree):
    op, *args = tree
    if op in ("rightmost", "leftmost"):
        return "{} [{}, {}] {} : {}".format(op, args[0], *map(brasp_text, args[1:]))
    if op == "name":
        return "{}({})".format(*args)
    if op in ("symbol", "MOD"):
        return fo_text(tree)
    parts = [f"({brasp_text(arg)})" for arg in args]
    return f" {op} ".join(parts) if len(parts) == 2 else op + "".join(parts)


def brasp_vectors(program, w):
    """Each name's list of truth values."""
    vectors = {}

    def value(tree, at):
        op, *args = tree
        if op in ("rightmost", "leftmost"):
            seen = [j for j in range(len(w)) if VISIBLE[MASKS[args[0]]](at["i"], j) and value(args[1], at | {"j": j})]
            return value(args[2], at | {"j": seen[-1 if op == "rightmost" else 0]}) if seen else value(args[3], at)
        if op == "name":
            return vectors[args[0]][at[args[1]]]
        if op in ("symbol", "MOD"):
            return fo_holds(tree, w, at)
        values = [value(arg, at) for arg in args]
        return CONNECTIVES[op](*values) if op in CONNECTIVES else not values[0] if op == "!" else op == "1"

    for name, tree in program.items():
        vectors[name] = [value(tree, {"i": i}) for i in range(len(w))]
    return vectors
