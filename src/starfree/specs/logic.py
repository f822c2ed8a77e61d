"""What the Specs of LTL, FO and B-RASP share: a text that can be read again over other symbols."""

from __future__ import annotations

from typing import Any

from starfree.core.alphabet import Alphabet
from starfree.core.formula import Document
from starfree.specs.base import Spec, choose_alphabet


class LogicSpec(Spec):
    def __init__(self, name: str, text: str, document: Document, alphabet: Alphabet | None) -> None:
        chosen, fixed = choose_alphabet(name, document.mentioned, document.alphabet, alphabet)
        super().__init__(name, chosen, fixed=fixed)
        self.text = text
        self.document = document

    def options(self) -> dict[str, Any]:
        """The keyword arguments that make the constructor read the text again the same way."""
        return {}

    def read_over(self, alphabet: Alphabet) -> Spec:
        return _read_again(type(self), self.name, self.text, alphabet, self.options(), False)

    def __reduce__(self) -> tuple[Any, ...]:
        # The text travels between processes, since pickle would recurse on the formula and copy interned nodes.
        return _read_again, (type(self), self.name, self.text, self.alphabet, self.options(), self.fixed)


def _read_again(kind: Any, name: str, text: str, alphabet: Alphabet, options: dict[str, Any], fixed: bool) -> Spec:
    spec: Spec = kind(name, text, alphabet, **options)
    spec.fixed = fixed
    return spec
