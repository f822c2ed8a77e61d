"""Where a head may look, and how it breaks ties. Programs and transformers share both."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

Mask: TypeAlias = Literal["j<i", "j<=i", "j>i", "j>=i", "none"]
Tiebreak: TypeAlias = Literal["rightmost", "leftmost"]

MASKS: tuple[Mask, ...] = get_args(Mask)
TIEBREAKS: tuple[Tiebreak, ...] = get_args(Tiebreak)

_MIRRORED: dict[Mask, Mask] = {"j<i": "j>i", "j<=i": "j>=i", "j>i": "j<i", "j>=i": "j<=i", "none": "none"}


@dataclass(frozen=True)
class Head:
    mask: Mask = "j<i"
    tiebreak: Tiebreak = "rightmost"

    @property
    def causal(self) -> bool:
        """Whether it never looks ahead."""
        return self.mask in ("j<i", "j<=i")

    @property
    def strict(self) -> bool:
        """Whether it cannot see its own position."""
        return self.mask in ("j<i", "j>i")

    @property
    def rightmost(self) -> bool:
        return self.tiebreak == "rightmost"

    def mirrored(self) -> Head:
        """The head that does the same on the reversed string."""
        return Head(_MIRRORED[self.mask], "leftmost" if self.rightmost else "rightmost")


SINCE = Head("j<i", "rightmost")
