"""The entry point: whatever happens to the process or its streams, the exit status never reads as a verdict."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import warnings

from starfree.core.errors import StarfreeWarning

_CANNOT_PRINT = 2  # as for an output file that cannot be written
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it, and wants only the status
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(encoding="utf-8", errors="backslashreplace")
    # Imports make many objects and little garbage. Collecting during them, and again at exit, is wasted time.
    gc.set_threshold(20_000)
    status = execute(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def execute(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        # Imported here, so that Ctrl-C is quiet during start-up too.
        from starfree.cli.dispatch import dispatch
        from starfree.cli.output import note

        with warnings.catch_warnings():
            warnings.simplefilter("default", StarfreeWarning)  # PYTHONWARNINGS must neither hide nor raise a note
            warnings.showwarning = lambda message, *_, **__: note(f"note: {message}")
            status = dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return _PIPE_CLOSED
    except OSError as error:
        with contextlib.suppress(OSError):
            print(f"error: cannot write the output: {error.strerror}", file=sys.stderr, flush=True)
        _drop_output()
        return _CANNOT_PRINT
    return status


def _drop_output() -> None:
    """Python flushes both streams again on its way out, and a second failure would change the status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
