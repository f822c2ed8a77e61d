"""Reads first-order formulas, and checks that every variable is bound."""

from __future__ import annotations

from collections.abc import Collection

from lark import Token, Tree, v_args

from starfree.core import fo
from starfree.core.alphabet import Alphabet
from starfree.core.formula import Document, Formula, mod, node, symbol
from starfree.core.limits import MAX_FREE_VARIABLES
from starfree.syntax import words
from starfree.syntax.reader import Reader, shown
from starfree.syntax.tokens import start


def read_fo(name: str, text: str, alphabet: Alphabet | None = None, placed: Collection[str] = ()) -> Document:
    """`placed` holds the variables that may be free, because they are given a position."""
    return _FoReader(name, text, alphabet, placed).read()


def _free_occurrences(formula: Tree[Token], bound: Collection[str]) -> list[Token]:
    """The first free occurrence of each variable, in the order of the text."""
    binders = dict.fromkeys(bound, 1)
    found: dict[str, Token] = {}
    pending: list[Tree[Token] | Token | tuple[int, list[Token]]] = [formula]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            for variable in item[1]:
                binders[variable] = binders.get(variable, 0) + item[0]
        elif isinstance(item, Token):
            if item.type == "NAME" and not binders.get(item):
                found.setdefault(item, item)
        elif item.data == "quantified":
            _, variables, body = item.children
            assert isinstance(variables, Tree)
            names = [name for name in variables.children if isinstance(name, Token)]
            pending += [(-1, names), body, (1, names)]
        else:
            pending += reversed(item.children[1:] if item.data == "applied" else item.children)
    return list(found.values())


@v_args(inline=True)
class _FoReader(Reader):
    notation = "fo"
    vocabulary = words.FO

    def __init__(self, name: str, text: str, alphabet: Alphabet | None, placed: Collection[str]) -> None:
        super().__init__(name, text, alphabet)
        self.placed = placed
        self._free: dict[Formula, frozenset[str]] = {}
        self._latest = self.source.tokens[0]

    def check(self, tree: Tree[Token]) -> None:
        *definitions, formula = (child for child in tree.children if isinstance(child, Tree))
        for definition in definitions:
            head, body = (child for child in definition.children if isinstance(child, Tree))
            name, *parameters = map(str, head.children)
            for variable in _free_occurrences(body, parameters):
                raise self.source.error(
                    variable, f"{shown(variable)} is neither bound here nor a parameter of {shown(name)}"
                )
        if free := _free_occurrences(formula, self.placed):
            example = ",".join(f"{variable}=0" for variable in [*self.placed, *free[:4]])
            raise self.source.error(
                free[0],
                f"the variable {shown(free[0])} is free. Bind it with `exists {free[0]}.` or `forall {free[0]}.`, "
                f"or give it a position with `run --at {example}` (in Python, at=)",
            )

    def hint(self, previous: Token, token: Token) -> str | None:
        if token.type == "NUMBER" and previous.type in ("RELATION", "_OPEN"):
            return "positions are variables, never numbers"
        if token in ("+", "-") and previous.type == "NAME":
            return "positions have no arithmetic; y = x + 1 is `x < y & !exists z. x < z < y`"
        if token in ("[", "]", "{", "}"):
            return "only ( and ) group"
        if token == "\\" or previous == "Q_{":
            return "LaTeX is not read; write as in `exists x. Q_#(x) & !Q_a(x)`"
        if self._ends_variables(previous):
            if token.type == "RELATION":
                return "a bound goes inside, as in `forall y. x < y -> …` and `exists y. x < y & …`"
            return "a quantifier is written `exists x, y. …`, and reaches as far right as it can"
        for word in (previous, token):
            if word.type == "NAME" and word.lower() in self.vocabulary:
                return f"the keyword is {shown(word.lower())}"
        if token == "^":
            return "write & for a conjunction, or xor"
        if token == "#" and (previous == "Q" or self.source.text.startswith("(", start(token) + 1)):
            return "the symbol is tested by Q_#(x)"
        return super().hint(previous, token)

    def _ends_variables(self, token: Token) -> bool:
        """Whether the token is the last of the variables after a quantifier."""
        earlier = [other.type for other in self.source.tokens if token.type == "NAME" and start(other) < start(token)]
        while earlier[-2:] == ["NAME", "_COMMA"]:
            del earlier[-2:]
        return earlier[-1:] in (["EXISTS"], ["FORALL"])

    def start(self, *statements: Formula) -> Document:
        return self.document(statements[-1])

    def definition(self, head: tuple[Token, ...], body: Formula) -> None:
        name, *parameters = head
        if len(set(parameters)) < len(parameters):
            raise self.source.error(name, f"the parameters of {shown(name)} must all differ")
        variables = [str(parameter) for parameter in parameters]
        self.define(name, self._counted(fo.call(variables, body, variables)))

    def applied(self, *tokens: Token) -> tuple[Token, ...]:
        self._latest = tokens[0]
        return tokens

    variables = applied

    def call(self, applied: tuple[Token, ...]) -> Formula:
        name, *arguments = applied
        if name not in self.names:
            advice = f"; the symbol is {words.with_q(name)}({arguments[0]})" if len(arguments) == 1 else ""
            raise self.source.error(name, f"{shown(name)} is not defined before this point{advice}")
        definition = self.names[name]
        parameters = definition.data[0]
        if len(arguments) != len(parameters):
            raise self.source.error(name, f"{shown(name)} takes {len(parameters)} variable(s), not {len(arguments)}")
        return self._counted(fo.call(parameters, definition.args[0], [str(argument) for argument in arguments]))

    def quantified(self, quantifier: Token, variables: tuple[Token, ...], body: Formula) -> Formula:
        for variable in reversed(variables):
            body = self._counted(node(quantifier.type.lower(), body, data=(str(variable),)))
        return body

    def chain(self, *tokens: Token) -> Formula:
        self._latest = tokens[0]
        links = zip(tokens[::2], tokens[1::2], tokens[2::2], strict=False)
        whole, *rest = (self._counted(fo.compare(str(x), words.RELATIONS[sign], str(y))) for x, sign, y in links)
        for link in rest:
            whole = self.connect("and", whole, link)
        return whole

    def symbol(self, token: Token, variable: Token) -> Formula:
        self._latest = token
        return self._counted(symbol(self.mention(token), str(variable)))

    def mod(self, modulus: Token, residue: Token, variable: Token) -> Formula:
        return self._counted(mod(*self.residue_class(modulus, residue), str(variable)))

    def connect(self, op: str, *args: Formula) -> Formula:
        return self._counted(node(op, *args))

    def _counted(self, formula: Formula) -> Formula:
        self._free[formula] = fo.free_in(formula, [self._free.get(arg, frozenset()) for arg in formula.args])
        if len(self._free[formula]) > MAX_FREE_VARIABLES:
            raise self.source.error(
                self._latest, f"this part has more free variables than the limit of {MAX_FREE_VARIABLES}"
            )
        return formula
