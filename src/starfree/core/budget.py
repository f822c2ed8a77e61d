"""The one bound on every step that can blow up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real

from starfree.core.errors import BadInput, Unknown

DEFAULT_MEGABYTES = 2000
OUT_OF_MEMORY = "the machine ran out of memory before the budget did; a lower --budget stops sooner"


class OverBudget(Unknown):
    """A step outgrew its budget. Another route may still succeed."""


@dataclass(frozen=True)
class Budget:
    """How much memory one step may use.

    Steps estimate their size and never measure it, so the same input always ends the same way.
    """

    megabytes: float = DEFAULT_MEGABYTES
    progress: Callable[[str], None] | None = None

    @staticmethod
    def of(budget: Budget | float | None) -> Budget:
        """Read the `budget` argument of a public function, which is a number of megabytes."""
        if isinstance(budget, Budget):
            return budget
        if budget is not None and not (isinstance(budget, Real) and budget > 0):
            raise BadInput(f"the budget is a positive number of megabytes, not {budget!r}")
        return Budget() if budget is None else Budget(budget)

    def check(self, count: int, what: str, bytes_each: float) -> None:
        """Stop unless `count` things, named in the plural by `what`, fit. Call it before allocating them.

        `bytes_each` includes the step's temporary copies.
        """
        if count > self.megabytes * 1e6 / max(bytes_each, 1):
            size = f"{count:,}" if count < 10**18 else f"about 2^{int(count).bit_length() - 1}"
            raise OverBudget(
                f"stopped at {size} {what}, past the budget of {self.megabytes:g} MB. "
                "Raise it with --budget MB (in Python, budget=MB)."
            )
        if self.progress is not None:
            self.progress(f"{count:,} {what}")

    def at_most(self, megabytes: float) -> Budget:
        """A smaller budget, for trying a route that may be the wrong one."""
        return replace(self, megabytes=min(self.megabytes, megabytes))
