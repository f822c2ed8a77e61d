"""The vocabulary of LTL, FO and B-RASP, which readers and printers must agree on."""

from __future__ import annotations

import json
import re
import unicodedata

# Each maps a spelling to its terminal in the grammars. Terminals that start with _ are left out of the parse tree.
_SHARED = {
    "_NOT": "! ~ not ¬",
    "_AND": "& && and ∧",
    "_OR": "| || or ∨",
    "_XOR": "xor ⊕",
    "_IMPLIES": "-> => → ⇒",
    "IFF": "<-> <=> ↔ ⇔",
    "TRUE": "true ⊤",
    "FALSE": "false ⊥",
    "_MOD": "MOD",
    "_ALPHABET": "alphabet",
    "_DEFINE": ":= ≔",
    "_OPEN": "(",
    "_CLOSE": ")",
    "_COMMA": ",",
    "_SEMICOLON": ";",
}
RELATIONS = {"<": "<", "<=": "<=", "≤": "<=", "=": "=", "==": "=", "!=": "!=", "≠": "!="}
RELATIONS |= {">": ">", ">=": ">=", "≥": ">="}


def _vocabulary(**terminals: str) -> dict[str, str]:
    return {word: terminal for terminal, words in (_SHARED | terminals).items() for word in words.split()}


LTL = _vocabulary(UNARY="Y WY Z O H X X[!] WX F G", BINARY="since until S U R W", END="first last", HASH="#")
FO = _vocabulary(EXISTS="exists ∃", FORALL="forall ∀", RELATION=" ".join(RELATIONS), _DOT=".")
BRASP = _vocabulary(
    RIGHTMOST="rightmost ▶ ▶_j",
    LEFTMOST="leftmost ◀ ◀_j",
    RELATION=" ".join(RELATIONS),
    _OPEN_SQUARE="[",
    _CLOSE_SQUARE="]",
    _COLON=":",
)


def is_mark(character: str) -> bool:
    """Whether it is an accent or a vowel sign. These belong to their word, though `\\w` leaves them out."""
    return unicodedata.category(character).startswith("M")


def is_word(text: str) -> bool:
    return text != "" and all(c.isalnum() or c == "_" or (index and is_mark(c)) for index, c in enumerate(text))


def is_name(text: str, vocabulary: dict[str, str]) -> bool:
    """Whether it can stand bare for a definition, a variable, a predicate or an LTL symbol."""
    return is_word(text) and not text[0].isdecimal() and not text.startswith("Q_") and text not in vocabulary


def quoted(symbol: str) -> str:
    return json.dumps(symbol, ensure_ascii=not symbol.isprintable())


def with_q(symbol: str) -> str:
    """The spelling of a symbol that works in all three notations."""
    return "Q_" + (symbol if is_word(symbol) or symbol == "#" else quoted(symbol))


_UNARY_OPERATOR = re.compile("W[XY]|[YZOHXFG]")


def meant_as(word: str) -> str | None:
    """The LTL that a bare name looks like a slip for: `G F a` for `GFa`, `a U b` for `aUb`, `true` for `True`."""
    if len(word) > 1 and word.lower() in LTL:
        return word.lower()
    if re.fullmatch("[a-z][SURW][a-z]", word):
        return " ".join(word)
    operators: list[str] = []
    end = 0
    while match := _UNARY_OPERATOR.match(word, end):
        operators.append(match[0])
        end = match.end()
    rest = word[end:]
    # Names in capitals, such as HALT, are common, and nobody means `H ALT` by one.
    if not operators or not rest or (len(rest) > 1 and rest.isupper() and not rest.startswith("Q_")):
        return None
    return " ".join([*operators, rest])
