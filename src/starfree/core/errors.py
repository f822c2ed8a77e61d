"""The ways an operation can end without a result, and the one way it can add a remark."""

from __future__ import annotations

import warnings
from typing import Any


class StarfreeError(Exception):
    """Base of every error that starfree raises on purpose."""


class BadInput(StarfreeError):
    """The input is malformed or past a stated limit. The message names the cause and the place."""


class Unknown(StarfreeError):
    """No answer: a budget ran out, or a comparison was too close to call."""


class NotExpressible(StarfreeError):
    """No such transformer or formula exists. `witness` holds the strings that prove it."""

    def __init__(self, message: str, witness: Any = None) -> None:
        super().__init__(message)
        self.witness = witness


class StarfreeWarning(UserWarning):
    """The result stands, but the input may not mean what its author intended."""


def warn(message: str) -> None:
    """Raise a Python warning, which the command line prints on standard error."""
    warnings.warn(message, StarfreeWarning, stacklevel=2)
