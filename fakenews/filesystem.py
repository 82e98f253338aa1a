"""Write outputs safely: the overwrite check, atomic replacement and the JSON serializer."""

import glob
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fakenews.errors import DataError

# On Windows, the files of a private directory stay private when they are moved out of it.
_TEMP_DIRECTORY_MODE = 0o777 if os.name == "nt" else 0o700
_LOCK_NAME, _BACKUP_NAME = "lock", "earlier"
# The body of a character class: control codes other than tab and line feed, and bidirectional overrides.
CONTROL_CHARACTER_RANGES = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_UNSAFE_CHARACTER = re.compile(rf"[{CONTROL_CHARACTER_RANGES}\ud800-\udfff]")  # UTF-8 cannot encode lone surrogates


def escape_unsafe_characters(text: str) -> str:
    r"""Return `text` with terminal control codes and lone surrogates spelled as JSON escapes, such as \u001b."""
    return _UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _convert_to_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def format_json(value: Any, indent: int | None = None, *, ensure_ascii: bool = False) -> str:
    """Return `value` as standard JSON that can be encoded as UTF-8 and printed to a terminal.

    NaN and infinities become null at any depth. NumPy values become numbers and lists, and any other type that JSON
    lacks, such as a date, becomes a string.

    Args:
        value: The document.
        indent: Spaces per nesting level, or None for a single line.
        ensure_ascii: Escape every character outside ASCII, for a stream whose encoding is unknown.
    """
    try:
        text = json.dumps(value, indent=indent, ensure_ascii=ensure_ascii, allow_nan=False, default=_convert_to_builtin)
    except ValueError:
        finite_value = json.loads(json.dumps(value, default=_convert_to_builtin), parse_constant=lambda _: None)
        text = json.dumps(finite_value, indent=indent, ensure_ascii=ensure_ascii)
    return text if text.isascii() and "\x7f" not in text else escape_unsafe_characters(text)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    """Write `value` to `path` as `format_json` does, in ASCII, so that the file reads the same in any locale."""
    path.write_text(format_json(value, indent, ensure_ascii=True) + "\n", encoding="ascii")


def check_output_path(
    output_path: Path,
    sources: Iterable[str | Path],
    is_replaceable: Callable[[Path], bool] | None = None,
    overwrite: bool = False,
) -> None:
    """Check, before any work is done, that writing `output_path` destroys nothing.

    Args:
        output_path: The file to write. It may always be absent or empty.
        sources: The command's inputs: files, directories, URLs or "-". An input is never replaced.
        is_replaceable: Recognizes an earlier report, which may be replaced without `overwrite`. Tables have none,
            since users edit them.
        overwrite: Allow any existing file that is not an input to be replaced.

    Raises:
        DataError: The file is an input, exists without `overwrite`, or is not writable.
    """
    if not output_path.exists():
        return
    is_disposable = output_path.is_file() and (
        output_path.stat().st_size == 0 or (is_replaceable is not None and is_replaceable(output_path))
    )
    for source in sources:
        if source != "-" and not os.path.exists(source):  # noqa: PTH110 (a URL may exceed the file name limit)
            continue
        if os.path.samestat(os.fstat(0) if source == "-" else Path(source).stat(), output_path.stat()):
            raise DataError(f"{output_path} is also an input. Choose another output path.")
        if not is_disposable and Path(source).resolve() in output_path.resolve().parents:
            raise DataError(f"{output_path} is also an input, since it is in {source}. Choose another output path.")
    if not is_disposable and not overwrite:
        raise DataError(f"{output_path} already exists, and was left unchanged.", parameters=["out", "overwrite"])
    try:
        output_path.open("rb+").close()
    except PermissionError as error:
        raise DataError(
            f"{output_path} is read-only, or open in another program. Close it, or choose another output path."
        ) from error


def _remove_temp_directory(temp_directory: Path, target: Path) -> None:
    """Delete `temp_directory`, first restoring the `target` directory if its replacement was interrupted."""
    if (temp_directory / _BACKUP_NAME).exists() and not target.exists():
        (temp_directory / _BACKUP_NAME).rename(target)
    shutil.rmtree(temp_directory, ignore_errors=True)


@contextmanager
def _open_temp_directory(target: Path) -> Iterator[Path]:
    """Yield a new, locked directory beside `target`, after removing those that killed processes left there."""
    from filelock import FileLock  # deferred, since it imports asyncio

    prefix = f".{target.name[:100]}.partial-"
    for lock_path in target.parent.glob(f"{glob.escape(prefix)}*/{_LOCK_NAME}"):
        with suppress(OSError):  # includes the Timeout for a lock that a running process holds
            with FileLock(lock_path, timeout=0):
                pass
            _remove_temp_directory(lock_path.parent, target)
    temp_directory = target.with_name(prefix + secrets.token_hex(4))
    try:
        temp_directory.mkdir(_TEMP_DIRECTORY_MODE)
        with FileLock(temp_directory / _LOCK_NAME):
            yield temp_directory
    finally:
        _remove_temp_directory(temp_directory, target)


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a path at which to create a file or directory. It replaces `target` if the block raises no exception."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with _open_temp_directory(target) as temp_directory:
        temp_path, mode_reference = temp_directory / "output", temp_directory / "mode"
        yield temp_path
        mode_reference.touch()
        for path in filter(Path.is_file, [temp_path, *temp_path.rglob("*")]):
            shutil.copymode(mode_reference, path)  # some libraries save through private temporary files
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temp_path)
        if temp_path.is_dir() and target.is_dir():  # no system call replaces a directory that has files
            target.rename(temp_directory / _BACKUP_NAME)
        temp_path.replace(target)
