"""The entry point: picks the command, and turns every way that it can end into an exit status."""

from __future__ import annotations

import gc
import importlib
import os
import sys
import warnings

import typer

from starfree.cli.output import FAULT, note, report_failure

# Each is the function `command` of the module of that name. Only the one that runs is imported, for start-up time.
COMMANDS = (
    *("compile", "run", "equiv", "convert", "inspect", "classify", "depth"),
    *("trace", "list", "sample", "train", "export"),
)

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects and little garbage. Collecting during them, and again at exit, is wasted time.
    gc.set_threshold(20_000)
    status = execute(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def execute(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"note: {message}")
        try:
            status = _dispatch(arguments)
            sys.stdout.flush()
        except KeyboardInterrupt:
            return _INTERRUPTED
        except BrokenPipeError:
            # Python flushes again on its way out, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _PIPE_CLOSED
    return status


def _dispatch(arguments: list[str]) -> int:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)
    app.callback()(_overview)
    try:
        if len(arguments) > 2 and arguments[0] == "run" and not any(word.startswith("-") for word in arguments):
            # There is no option to parse, and building the parser would take a third of the whole process.
            importlib.import_module("starfree.cli.run").command(arguments[1], arguments[2:])
            return 0
        for name in arguments[:1] if arguments[:1] and arguments[0] in COMMANDS else COMMANDS:
            app.command(name)(importlib.import_module(f"starfree.cli.{name}").command)
        typer.main.get_command(app).main(arguments, prog_name="starfree")
    except typer.Exit as ending:
        return ending.exit_code
    except BrokenPipeError:
        raise
    except SystemExit as ending:
        # Typer answers a closed pipe with status 1, which here would mean "no".
        if isinstance(ending.__context__, BrokenPipeError):
            raise ending.__context__ from None
        return int(ending.code or 0)
    except Exception as error:
        return report_failure(error)
    return FAULT


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"starfree {version('starfree')}")
        raise typer.Exit


def _overview(
    version: bool = typer.Option(False, "--version", is_eager=True, callback=_print_version, help="Print the version."),
) -> None:
    """Compile, decompile and prove hard-attention transformers.

    A SPEC is ltl:TEXT, ltlf:TEXT, fo:TEXT, re:TEXT, lib:NAME, or a file ending in .ltl .ltlf .fo .re .brasp .att
    .jff .dot .gv .json or .safetensors.

    Exit status: 0 done or yes, 1 no, 2 bad input, 3 unknown, 4 a fault in starfree.
    """
