"""Program → LTL: draft, polish, and choose the wording.

If every head is `j<i` and rightmost, the temporal depth is at most the Program's depth. If every head is `j<=i`
and rightmost, the only temporal operators are `S` and its special cases `O` and `H`.
"""

from __future__ import annotations

from collections.abc import Sequence

from starfree.core.budget import Budget
from starfree.core.formula import Document, Formula
from starfree.core.program import Program, Signal
from starfree.syntax.ltl_printer import print_ltl_together
from starfree.translate.draft import among
from starfree.translate.draft_polish import polish
from starfree.translate.draft_to_ltl import drafts_to_ltl
from starfree.translate.program_to_draft import fill_gaps


def program_to_ltl(program: Program, budget: Budget) -> Document:
    """A formula to be read at the last position."""
    [formula] = _answers(program, [among(program.accept, [1])], budget, at_last=True)
    return Document(formula, program.alphabet, program.accepts_empty)


def value_formulas(
    program: Program, signals: Sequence[Signal], budget: Budget
) -> tuple[list[str], dict[Signal, list[str]]]:
    """For each value of each signal, LTL that holds exactly where the signal has it; and the definitions they share."""
    questions = [among(signal, [value]) for signal in signals for value in range(signal.size)]
    definitions, texts = print_ltl_together(_answers(program, questions, budget, at_last=False), program.alphabet)
    remaining = iter(texts)
    return definitions, {signal: [next(remaining) for _ in range(signal.size)] for signal in signals}


def _answers(program: Program, questions: list[Formula], budget: Budget, *, at_last: bool) -> list[Formula]:
    drafts = polish(fill_gaps(questions, budget), program.alphabet, budget, at_last=at_last)
    return drafts_to_ltl(drafts, program.alphabet)
