"""Arguments and options that several commands share."""

from __future__ import annotations

from typing import Annotated

import typer

from starfree.core.budget import DEFAULT_MEGABYTES

SpecArgument = Annotated[
    str, typer.Argument(metavar="SPEC", help="ltl:TEXT, ltlf:TEXT, fo:TEXT, re:TEXT, lib:NAME or a file.")
]
AlphabetOption = Annotated[
    str | None,
    typer.Option("--alphabet", metavar="a,b,c", help="Fix the symbols, in order. Quote one with a comma or space."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object per result.")]
BudgetOption = Annotated[
    float | None,
    typer.Option("--budget", metavar="MB", help=f"Memory that one step may use. [default: {DEFAULT_MEGABYTES}]"),
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
