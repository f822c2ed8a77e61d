"""Arguments and options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from starfree.core.budget import DEFAULT_MEGABYTES
from starfree.core.errors import BadInput, warn

SpecArgument = Annotated[
    str, typer.Argument(metavar="SPEC", help="ltl:TEXT, ltlf:TEXT, fo:TEXT, re:TEXT, lib:NAME or a file.")
]
SpecsArgument = Annotated[list[str], typer.Argument(metavar="SPEC...", help="Any SPECs, or folders of SPEC files.")]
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


def check_model_path(path: Path) -> None:
    """Look at the `-o` of a model before the work. Under the ending of another SPEC, it might replace its source."""
    from starfree.formats.files import check_writable
    from starfree.specs.loading import EXTENSIONS

    check_writable(path)
    ending = path.suffix[1:].lower()
    if ending != "safetensors" and not path.is_char_device():
        if ending in EXTENSIONS:
            raise BadInput(f"{path} is not a name for a model; end it in .safetensors")
        warn(f"{path} will load as a model only once its name ends in .safetensors")
