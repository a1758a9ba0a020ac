"""Writing a file so that a reader sees all of it or none."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable

PARTIAL_SUFFIX = ".partial"
_ACCESS_LIST = "system.posix_acl_access"


def write_atomically(
    path: str | os.PathLike[str],
    pieces: Iterable[bytes | memoryview],
    mode: int = 0o666,
    durable: bool = True,
    keeps_access: bool = False,
) -> None:
    """With `durable`, that holds across a power cut too.

    With `keeps_access`, the file takes over the permissions of the one that it replaces.
    """
    partial = f"{os.fspath(path)}.{os.urandom(6).hex()}{PARTIAL_SUFFIX}"
    try:
        handle = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with open(handle, "wb") as file:
            if keeps_access:
                _copy_access(path, handle)
            file.writelines(pieces)
            if durable:
                file.flush()
                os.fsync(handle)
        os.replace(partial, path)
    except BaseException:
        if os.path.lexists(partial):
            os.remove(partial)
        raise


def _copy_access(path: str | os.PathLike[str], handle: int) -> None:
    status = os.stat(path)
    # Only root may give a file away, and not every file system has owners, lists or modes.
    for owner in (-1, status.st_uid):
        with contextlib.suppress(OSError):
            os.chown(handle, owner, status.st_gid)
    with contextlib.suppress(OSError):
        os.setxattr(handle, _ACCESS_LIST, os.getxattr(path, _ACCESS_LIST))
    with contextlib.suppress(OSError):
        os.chmod(handle, stat.S_IMODE(status.st_mode))


def save(
    path: str | os.PathLike[str], pieces: Iterable[bytes | memoryview], mode: int = 0o666
) -> None:
    """To a path of the user's, which may be a link to follow, a pipe or a device."""
    target = os.path.realpath(path) if os.path.islink(path) else path
    if not os.path.exists(path):
        write_atomically(target, pieces, mode)
    elif os.path.isfile(path):
        write_atomically(target, pieces, 0o600, keeps_access=True)
    else:
        with open(path, "wb") as file:
            file.writelines(pieces)
