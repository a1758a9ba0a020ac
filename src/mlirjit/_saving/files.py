"""Writing a file so that a reader sees all of it or none."""

from __future__ import annotations

import os
from collections.abc import Iterable

PARTIAL_SUFFIX = ".partial"


def write_atomically(
    path: str | os.PathLike[str], pieces: Iterable[bytes], mode: int = 0o666, durable: bool = True
) -> None:
    """With `durable`, that holds across a power cut too."""
    partial = f"{os.fspath(path)}.{os.urandom(6).hex()}{PARTIAL_SUFFIX}"
    try:
        handle = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with open(handle, "wb") as file:
            file.writelines(pieces)
            if durable:
                file.flush()
                os.fsync(handle)
        os.replace(partial, path)
    except BaseException:
        if os.path.lexists(partial):
            os.remove(partial)
        raise


def save(path: str | os.PathLike[str], content: bytes, mode: int = 0o666) -> None:
    """To a path of the user's, which may be a link to follow, a pipe or a device."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:
            file.write(content)
    else:
        write_atomically(os.path.realpath(path) if os.path.islink(path) else path, [content], mode)
