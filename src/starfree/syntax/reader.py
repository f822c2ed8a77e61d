"""What the readers of LTL, FO and B-RASP share: the LALR driver, its messages, and the Boolean connectives.

Neither the parser nor the walk over its tree recurses, so time and memory are linear at any depth of nesting.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar

from lark import Lark, Token, Tree, UnexpectedToken
from lark.exceptions import VisitError
from lark.visitors import Transformer_NonRecursive, v_args

from starfree.core.alphabet import Alphabet, quote
from starfree.core.errors import BadInput
from starfree.core.formula import FALSE, TRUE, Document, Formula, node
from starfree.core.limits import MAX_MODULUS
from starfree.syntax.errors import shorten
from starfree.syntax.tokens import Source, read_declarations
from starfree.syntax.words import with_q

# A terminal that the parser could have taken, and what to call it. The first three that apply are named.
_EXPECTED = {
    "_AND": "an operator",
    "RELATION": "a comparison",
    "_DOT": "`.`",
    "_COMMA": "`,`",
    "_CLOSE": "`)`",
    "_OPEN": "`(`",
    "_OPEN_SQUARE": "`[`",
    "_CLOSE_SQUARE": "`]`",
    "_COLON": "`:` and a default",
    "_DEFINE": "`:=`",
    "NAME": "a name",
    "NUMBER": "a number",
    "_SEMICOLON": "`;`",
}


@cache
def _parser(notation: str) -> Lark:
    parts = [Path(__file__).with_name(f"{name}.lark").read_text(encoding="utf-8") for name in ("boolean", notation)]
    return Lark("\n".join(parts), parser="lalr", lexer="basic")


def shown(token: str) -> str:
    return f"`{shorten(token, 40)}`" if token.isprintable() else ascii(shorten(str(token), 40))


@v_args(inline=True)
class Reader(Transformer_NonRecursive[Token, Document]):
    """Reads one text. Each rule of the grammar has a method, called bottom-up and left to right."""

    notation: ClassVar[str]
    vocabulary: ClassVar[dict[str, str]]

    def __init__(self, name: str, text: str, alphabet: Alphabet | None) -> None:
        super().__init__(visit_tokens=False)
        self.source = Source(name, text, self.vocabulary)
        self.declared = read_declarations(self.source, may_declare_empty=self.notation != "fo")
        self.alphabet = alphabet if self.declared.alphabet is None else self.declared.alphabet
        self.names: dict[str, Formula] = {}
        self.symbols: dict[str, None] = {}

    def read(self) -> Document:
        tree = self._parse(self.body())
        try:
            document = self.transform(tree)
        except VisitError as error:
            raise error.orig_exc from None
        self.check(tree)
        return document

    def check(self, tree: Tree[Token]) -> None:
        """Refuse what only shows from the top down."""

    def body(self) -> list[Token]:
        """The tokens for the grammar."""
        return self.source.tokens[self.declared.length :]

    def hint(self, previous: Token, token: Token) -> str | None:
        """Advice on a token that the grammar refused."""
        if token.type == "_ALPHABET" or (previous == "empty" and token in ("accept", "reject")):
            return "declarations come before everything else"
        if "#" in (previous, token):
            return "comments start with //"
        if token.type == "_DEFINE" and previous.type in ("NAME", "_CLOSE"):
            return "is a `;` missing before this definition?"
        if token.type in ("OTHER", "QUOTED"):
            return f"if it is a symbol, write {with_q(self.source.symbol(token))}"
        return None

    def _parse(self, tokens: Sequence[Token]) -> Tree[Token]:
        parser = _parser(self.notation).parse_interactive("")
        previous = Token("", "")
        for token in tokens:
            try:
                tree: Tree[Token] = parser.feed_token(token)
            except UnexpectedToken:
                raise self._refusal(tokens, previous, token) from None
            previous = token
        return tree

    def _refusal(self, tokens: Sequence[Token], previous: Token, token: Token) -> BadInput:
        # LALR may reduce before it notices an error, so what could have come is asked of a fresh parser.
        parser = _parser(self.notation).parse_interactive("")
        for earlier in tokens:
            if earlier is token:
                break
            parser.feed_token(earlier)
        possible = parser.accepts()  # type: ignore[no-untyped-call]
        if "_AND" in possible:
            possible -= {"_DEFINE"} | ({"_SEMICOLON"} if "$END" in possible else set())
        wanted = ["a formula"] if "TRUE" in possible else [text for kind, text in _EXPECTED.items() if kind in possible]
        found = shown(token) if token else "the end of the text" if token.type == "$END" else "the end of the line"
        hint = self.hint(previous, token)
        message = f"expected {' or '.join(wanted[:3]) or 'nothing more'}, but found {found}"
        return self.source.error(token, f"{message}; {hint}" if hint else message)

    def mention(self, token: Token) -> str:
        symbol = self.source.symbol(token)
        if self.alphabet is not None and symbol not in self.alphabet.indexes:
            raise self.source.error(
                token, f"symbol {quote(shorten(symbol, 40))} is not in the alphabet {self.alphabet}"
            )
        self.symbols[symbol] = None
        return symbol

    def define(self, name: Token, formula: Formula) -> None:
        if name in self.names:
            raise self.source.error(name, f"{shown(name)} is defined twice")
        self.names[str(name)] = formula

    def residue_class(self, modulus: Token, residue: Token) -> tuple[int, int]:
        m, r = (int(token) if token.isdecimal() and len(token) < 20 else -1 for token in (modulus, residue))
        if not 1 <= m <= MAX_MODULUS:
            raise self.source.error(modulus, f"the modulus is a number from 1 up to the limit of {MAX_MODULUS:,}")
        if not 0 <= r < m:
            raise self.source.error(residue, f"in MOD(m, r) the modulus comes first, and r is from 0 to {m - 1}")
        return m, r

    def document(self, formula: Formula, listed: Sequence[str] = ()) -> Document:
        return Document(formula, self.declared.alphabet, self.declared.accepts_empty, self.names, tuple(listed))

    def connect(self, op: str, *args: Formula) -> Formula:
        return node(op, *args)

    def formula(self, left: Formula, _: Token, right: Formula, *more: Token) -> Formula:
        if more:
            raise self.source.error(more[0], "tools disagree on `a <-> b <-> c`, so it needs parentheses")
        return self.connect("iff", left, right)

    def implication(self, left: Formula, right: Formula) -> Formula:
        return self.connect("implies", left, right)

    def disjunction(self, left: Formula, right: Formula) -> Formula:
        return self.connect("or", left, right)

    def exclusion(self, left: Formula, right: Formula) -> Formula:
        return self.connect("xor", left, right)

    def conjunction(self, left: Formula, right: Formula) -> Formula:
        return self.connect("and", left, right)

    def negation(self, operand: Formula) -> Formula:
        return self.connect("not", operand)

    def constant(self, token: Token) -> Formula:
        return TRUE if token.type == "TRUE" else FALSE

    def digit(self, token: Token) -> Formula:
        if token not in ("0", "1"):
            raise self.source.error(token, f"the only constants are 0 and 1; the symbol is {shown(with_q(token))}")
        return TRUE if token == "1" else FALSE
