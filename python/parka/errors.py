"""What parka raises, by what to do next."""

from parka._spelling import respelled


class ParkaError(Exception):
    """The base of the others."""


class InvalidError(ParkaError, ValueError):
    """Fix the request or its rows. The table is unchanged."""


class UnsupportedError(ParkaError):
    """The message names a feature that parka refuses."""


class NotFoundError(ParkaError):
    """A table or file is missing."""


class AlreadyExistsError(ParkaError):
    """A table or file is already there."""


class CorruptError(ParkaError):
    """The message names a damaged file."""


class ConflictError(ParkaError):
    """Other writers won every attempt. Nothing is visible, and a retry is safe."""


class OutcomeUnknownError(ParkaError):
    """The commit may have landed. Check the timeline before retrying."""


class CancelledError(ParkaError):
    """The call was stopped by something other than an exception. The table is unchanged."""


class StorageError(ParkaError, OSError):
    """Storage failed."""


class InternalError(ParkaError):
    """A fault in parka itself. A write may have landed, so check the timeline before retrying."""


class SyncError(ParkaError):
    """The change stands, so do not repeat it, but the catalog is behind. Table.sync catches up."""


class ParkaWarning(UserWarning):
    """Something that did not stop the call, such as an unknown setting."""


# In the order of parka::ErrorKind.
_KINDS: tuple[type[ParkaError], ...] = (
    InvalidError,
    InvalidError,
    UnsupportedError,
    NotFoundError,
    AlreadyExistsError,
    CorruptError,
    ConflictError,
    OutcomeUnknownError,
    CancelledError,
    StorageError,
    InternalError,
    SyncError,
)


def _make(kind: int, message: str) -> ParkaError:
    return _KINDS[kind](respelled(message))


def _tell(error: BaseException) -> tuple[int, bytes]:
    if type(error) in _KINDS:
        return _KINDS.index(type(error)), str(error).encode(errors="replace")
    return 0, f"{type(error).__name__}: {error}".encode(errors="replace")
