"""`starfree depth`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from starfree.cli.options import AlphabetOption, BudgetOption, JsonOption, SeedOption, SpecArgument, check_model_path
from starfree.cli.output import print_json, working_on


def command(
    spec: SpecArgument,
    file: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="FILE", help="Write a model that attains the upper bound.")
    ] = None,
    alphabet: AlphabetOption = None,
    seed: SeedOption = 0,
    effort: Annotated[float, typer.Option("--effort", metavar="N", help="Search N times as long for a proof.")] = 1,
    as_json: JsonOption = False,
    megabytes: BudgetOption = None,
) -> None:
    """Bound the least number of attention layers."""
    from starfree.api.depth import depth

    with working_on(spec, as_json, megabytes) as budget:
        if file is not None:
            check_model_path(file)
        bounds = depth(spec, alphabet=alphabet, seed=seed, effort=effort, budget=budget)
        if file is not None:
            bounds.model.save(file)
        if as_json:
            names = ("lower", "upper", "minimal", "witness", "alphabet")
            print_json(spec=spec, **{name: getattr(bounds, name) for name in names})
        else:
            print(bounds)
