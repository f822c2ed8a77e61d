"""Reads B-RASP programs."""

from __future__ import annotations

import itertools

from lark import Token, v_args

from starfree.core import brasp
from starfree.core.alphabet import Alphabet
from starfree.core.formula import Document, Formula, mod, node, symbol
from starfree.core.heads import Head, Mask
from starfree.syntax import words
from starfree.syntax.reader import Reader, shown
from starfree.syntax.tokens import start

_MASKS: dict[str, Mask] = {"j<i": "j<i", "j<=i": "j<=i", "j>i": "j>i", "j>=i": "j>=i", "1": "none", "true": "none"}
_MASKS |= {"i>j": "j<i", "i>=j": "j<=i", "i<j": "j>i", "i<=j": "j>=i"}

_MAY_END = ("_CLOSE", "NUMBER", "TRUE", "FALSE")
_MAY_BEGIN = ("NAME", "Q_SYMBOL")


def read_brasp(name: str, text: str, alphabet: Alphabet | None = None) -> Document:
    return _BraspReader(name, text, alphabet).read()


@v_args(inline=True)
class _BraspReader(Reader):
    notation = "brasp"
    vocabulary = words.BRASP

    def __init__(self, name: str, text: str, alphabet: Alphabet | None) -> None:
        super().__init__(name, text, alphabet)
        self._listed: dict[str, None] = {}
        self._pairs: set[str] = set()  # the names defined of (i, j)
        self._j_in: dict[Formula, Token] = {}  # for each formula that reads j, the latest place where it does

    def body(self) -> list[Token]:
        """A line break ends a statement only where one can end and another begin, so long ones may be wrapped."""
        given = super().body()
        tokens = given[:1]
        for previous, token in itertools.pairwise(given):
            if previous.type in _MAY_END and (
                token.type == "$END" or (token.type in _MAY_BEGIN and self.source.on_new_line(previous, token))
            ):
                tokens.append(Token("_SEMICOLON", "", start(previous) + len(previous)))
            tokens.append(token)
        return tokens

    def hint(self, previous: Token, token: Token) -> str | None:
        if token.type in ("RIGHTMOST", "LEFTMOST"):
            return "an attention needs a definition of its own, as in `P(i) := rightmost [j<i, 1] Q_a(j) : 0`"
        if token.type == "_DEFINE" and previous.type == "_CLOSE":
            return "each definition takes a line of its own, and its name cannot start with Q_"
        return super().hint(previous, token)

    def start(self, *_: None) -> Document:
        last = next(reversed(self.names), None)
        if last is None or last in self._pairs:
            raise self.source.error(self.source.tokens[-1], "a program ends with a definition `NAME(i) := …`")
        return self.document(self.names[last], list(self._listed))

    def listing(self, token: Token, variable: Token) -> None:
        if variable != "i":
            raise self.source.error(variable, "expected `i`")
        self._listed[self.mention(token)] = None

    def definition(self, head: tuple[Token, ...], formula: Formula) -> None:
        name, *variables = head
        if variables not in (["i"], ["i", "j"]):
            raise self.source.error(variables[0], "a definition is of (i), or of (i, j) if it names a score or a value")
        if variables == ["i"]:
            self._refuse_j(formula)
        else:
            self._pairs.add(name)
        self.define(name, formula)

    def attention(self, side: Token, mask: Mask, score: Formula, value: Formula, default: Formula) -> Formula:
        self._refuse_j(default)
        head = Head(mask, "rightmost" if side.type == "RIGHTMOST" else "leftmost")
        return brasp.attention(head, score, value, default)

    def mask(self, *tokens: Token) -> Mask:
        spelled = "true" if tokens[0].type == "TRUE" else "".join(words.RELATIONS.get(t, t) for t in tokens)
        if spelled not in _MASKS:
            raise self.source.error(tokens[0], "the mask is one of j<i, j<=i, i<j, i<=j and 1")
        return _MASKS[spelled]

    def applied(self, *tokens: Token) -> tuple[Token, ...]:
        return tokens

    def reference(self, applied: tuple[Token, ...]) -> Formula:
        name, *variables = applied
        if name not in self.names:
            raise self.source.error(
                name, f"{shown(name)} is not defined above; the symbol is {words.with_q(name)}({variables[0]})"
            )
        formula = self.names[name]
        if name not in self._pairs and len(variables) == 1:
            return self._at(formula, variables[0])
        if name not in self._pairs or variables != ["i", "j"]:
            raise self.source.error(
                name, f"{shown(name)} is read at {'(i, j)' if name in self._pairs else '(i) or (j)'}"
            )
        if formula in self._j_in:
            self._j_in[formula] = variables[1]
        return formula

    def symbol(self, token: Token, variable: Token) -> Formula:
        return self._at(symbol(self.mention(token)), variable)

    def mod(self, modulus: Token, residue: Token, variable: Token) -> Formula:
        return self._at(mod(*self.residue_class(modulus, residue)), variable)

    def connect(self, op: str, *args: Formula) -> Formula:
        formula = node(op, *args)
        for arg in reversed(args):
            if arg in self._j_in:
                self._j_in[formula] = self._j_in[arg]
        return formula

    def _at(self, vector: Formula, variable: Token) -> Formula:
        if variable not in ("i", "j"):
            raise self.source.error(variable, "the only variables are i and j")
        formula = vector if variable == "i" else brasp.at_j(vector)
        if formula is not vector:
            self._j_in[formula] = variable
        return formula

    def _refuse_j(self, formula: Formula) -> None:
        if formula in self._j_in:
            raise self.source.error(self._j_in[formula], "j exists only in the score and the value of an attention")
