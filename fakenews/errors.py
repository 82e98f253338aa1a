"""The exceptions that callers can expect. No message quotes an article."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

ErrorCode = Literal["too_short", "unsupported_language", "too_long", "invalid_input"]


class InputError(ValueError):
    """A value, request or file from the caller is unusable. Any other `ValueError` is a bug in this package.

    Attributes:
        message: The cause, in words that suit every interface.
        parameters: The options that can resolve the error, such as `text_column`. Each interface names them in its
            own terms: `str(error)` appends them as command-line options, and the web page names its controls.
    """

    def __init__(self, message: str, *, parameters: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.message, self.parameters = message, tuple(parameters)

    def __str__(self) -> str:
        options = " or ".join(f"--{name.replace('_', '-')}" for name in self.parameters)
        return f"{self.message} Use {options}." if options else self.message


class ArticleError(InputError):
    """One article cannot be scored; `code` identifies the cause."""

    def __init__(self, message: str, code: ErrorCode, *, parameters: Sequence[str] = ()) -> None:
        super().__init__(message, parameters=parameters)
        self.args, self.code = (message, code), code  # pickle passes `args` to the constructor

    def __str__(self) -> str:
        return " ".join([self.message, *(f"To override this, set the {name} option." for name in self.parameters)])

    def as_dict(self) -> dict[str, str]:
        """Return the object that replaces the article's result in a response."""
        return {"error": str(self), "code": self.code}


class ModelError(InputError):
    """A model directory cannot be loaded."""


class DataError(InputError):
    """A table, data set or output path cannot be used."""


class SourceError(InputError):
    """A document or URL yields no article."""


class HostBusyError(SourceError):
    """A host timed out or is rate limiting."""


class MissingExtraError(ImportError):
    """A feature needs packages that are not installed."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a `ModuleNotFoundError` into a `MissingExtraError` that names the `extra` to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"The package {error.name} is not installed. Install the {extra} extra: "
            f'run pip install ".[{extra}]" in the repository.'
        ) from error
