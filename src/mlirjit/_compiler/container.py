"""The checksummed container of .mjx files and cache entries. docs/format.md describes it."""

from __future__ import annotations

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler.driver import read_json
from mlirjit._errors import LoadError

if TYPE_CHECKING:
    from typing import Any

MAGIC = b"\x89MJX\r\n\x1a\n"
VERSION = 1

_VERSION, _MANIFEST_BYTES, _FILE_BYTES = slice(8, 16), slice(16, 24), slice(24, 32)
_CHECKSUM = slice(32, 64)


def sha256(*pieces: bytes | memoryview) -> bytes:
    import hashlib

    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def checksum_of(content: bytes) -> bytes:
    return content[_CHECKSUM]


class Writer:
    def __init__(self) -> None:
        self._places: dict[bytes, list[int]] = {}
        self._size = 0

    def add(self, binary: bytes) -> list[int]:
        """Its offset and size, for the manifest. Equal binaries are stored once."""
        if binary not in self._places:
            self._places[binary] = [self._size, len(binary)]
            self._size += len(binary)
        return self._places[binary]

    def finish(self, manifest: dict[str, Any]) -> list[bytes]:
        """The pieces of the file, in order."""
        import json

        text = json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode()
        numbers = (VERSION, len(text), _CHECKSUM.stop + len(text) + self._size)
        header = MAGIC + b"".join(number.to_bytes(8, "little") for number in numbers)
        return [header, sha256(header, text, *self._places), text, *self._places]


class Reader:
    """Raises LoadError unless `content` is whole, and of a version that we know."""

    def __init__(self, content: bytes, name: str) -> None:
        if not content or not content.startswith(MAGIC[: len(content)]):
            raise LoadError(f"{name} is not an mlirjit executable, or is damaged")
        if len(content) < _CHECKSUM.stop:
            raise LoadError(f"{name} is truncated: it has only {len(content)} bytes")
        self.version, manifest_bytes, file_bytes = (
            int.from_bytes(content[field], "little")
            for field in (_VERSION, _MANIFEST_BYTES, _FILE_BYTES)
        )
        if self.version > VERSION:
            raise LoadError(
                f"{name} has format version {self.version}, which is newer than the {VERSION} that "
                "this mlirjit reads; upgrade mlirjit. If no newer one made it, it is damaged"
            )
        if len(content) < file_bytes:
            raise LoadError(f"{name} is truncated: it has {len(content)} of {file_bytes} bytes")
        rest = memoryview(content)[_CHECKSUM.stop :]
        if sha256(content[: _CHECKSUM.start], rest) != content[_CHECKSUM]:
            raise LoadError(f"{name} is damaged: its checksum does not match")
        self._binaries = rest[manifest_bytes:]
        self.manifest: dict[str, Any] = read_json(str(rest[:manifest_bytes], "ascii"))

    def binary(self, place: list[int]) -> memoryview:
        offset, size = place
        if not 0 <= offset <= offset + size <= len(self._binaries):
            raise ValueError("a binary lies outside the file")
        return self._binaries[offset : offset + size]
