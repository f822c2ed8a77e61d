"""Reading text, and writing so that a failure never damages what was there."""

from __future__ import annotations

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starfree.core.errors import BadInput
from starfree.core.limits import MAX_FILE_BYTES, require_at_most


@contextmanager
def blaming(path: str | os.PathLike[str], action: str = "read") -> Iterator[None]:
    """Turn the system's complaint about a file into bad input that names it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except OSError as error:
        raise BadInput(f"cannot {action} {path}: {error.strerror or error}") from None


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make sure that a complaint about a file's contents names the file."""
    try:
        yield
    except BadInput as error:
        if os.fspath(path) in str(error) or str(Path(path)) in str(error):
            raise
        raise BadInput(f"{path}: {error}") from None


def read_text(path: Path) -> str:
    """UTF-8 text with any byte-order mark dropped, and every kind of line break as a newline."""
    with blaming(path):
        require_at_most(path.stat().st_size, MAX_FILE_BYTES, f"the size of {path} in bytes")
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)  # a pipe or device reports no size
    require_at_most(len(text), MAX_FILE_BYTES, f"the number of characters read from {path}")
    return text


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A fresh path to write a file to, which takes the place of `path` only if the block ends well."""
    with blaming(path, "write"):
        if Path(path).is_char_device() or Path(path).is_fifo():
            yield Path(path)  # a device or pipe has no contents to protect, and must not be replaced
            return
        target = Path(os.path.realpath(path))
        draft = _draft_beside(target)
        try:
            yield draft
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def creating_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A fresh folder to fill, which appears at `path` only if the block ends well. No file may be there yet."""
    with blaming(path, "write"):
        target = Path(os.path.realpath(path))
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise BadInput(f"{path} already exists; name a new or empty folder, or remove it first")
        if target == Path.cwd():
            raise BadInput("the current folder cannot be replaced; name a new one")
        draft = _draft_beside(target)
        try:
            draft.mkdir()
            yield draft
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
                target.rmdir()  # fails if a file has arrived meanwhile
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, and not after long work, if `replacing` could not write there."""
    with blaming(path, "write"):
        if Path(path).is_dir():
            raise BadInput(f"cannot write {path}: it is a folder")
        if not (Path(path).is_char_device() or Path(path).is_fifo()):
            draft = _draft_beside(Path(os.path.realpath(path)))
            draft.touch()
            draft.unlink()


def check_not_the_spec(path: str | os.PathLike[str], spec_name: str) -> None:
    """Refuse to put another kind of content in place of the file that the language came from."""
    if os.path.isfile(spec_name) and os.path.realpath(spec_name) == os.path.realpath(path):
        raise BadInput(f"the output would overwrite {path}, which is the file of the SPEC; name another")


def _draft_beside(target: Path) -> Path:
    """In the same folder, so that renaming it is atomic."""
    return target.parent / f".starfree-{uuid.uuid4().hex}{target.suffix}"


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
