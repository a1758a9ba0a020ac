"""The checksummed container of .mjx files and cache entries. docs/format.md describes it."""

from __future__ import annotations

from mlirjit._base.source import looks_like_source, missing_content
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler.driver import read_json
from mlirjit._errors import LoadError
from mlirjit._native import engine

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

MAGIC = b"\x89MJX\r\n\x1a\n"
# A file with no weights is written as version 1.
VERSION = 2
_PAGE, _LINE = 4096, 64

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


def _placed(end: int, sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    """For each weight, where what comes before it ends and where it starts."""
    for position, size in enumerate(sizes):
        start = end + -end % (_LINE if position else _PAGE)
        yield end, start
        end = start + size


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

    def finish(
        self, manifest: dict[str, Any], weights: Sequence[memoryview] = ()
    ) -> list[bytes | memoryview]:
        """The pieces of the file, in order. The first is all of it but for the weights."""
        import json

        if weights:
            manifest = manifest | {"weights": [[len(x), engine.checksum(x)] for x in weights]}
        text = json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode()
        size = _CHECKSUM.stop + len(text) + self._size
        numbers = (VERSION if weights else 1, len(text), size)
        header = MAGIC + b"".join(number.to_bytes(8, "little") for number in numbers)
        pieces: list[bytes | memoryview] = [
            b"".join([header, sha256(header, text, *self._places), text, *self._places])
        ]
        for (end, start), weight in zip(_placed(size, [*map(len, weights)]), weights, strict=True):
            pieces += [bytes(start - end), weight]
        return pieces


def _what_else(content: bytes | memoryview, name: str) -> str:
    if reason := missing_content(content):
        return f": it is {reason}"
    if looks_like_source(content, name):
        return "; give a source to mlirjit.compile, or to mlirjit build"
    return ", or is damaged"


class Reader:
    """Raises LoadError unless `content` is whole but for its weights, and of a known version."""

    def __init__(self, content: bytes | memoryview, name: str) -> None:
        self._content, self._name = memoryview(content), name
        if not content or content[: len(MAGIC)] != MAGIC[: len(content)]:
            raise LoadError(f"{name} is not an mlirjit executable{_what_else(content, name)}")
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
        self._end = file_bytes if self.version > 1 else len(content)
        rest = self._content[_CHECKSUM.stop : self._end]
        if sha256(content[: _CHECKSUM.start], rest) != content[_CHECKSUM]:
            raise LoadError(f"{name} is damaged: its checksum does not match")
        self._binaries = rest[manifest_bytes:]
        self.manifest: dict[str, Any] = read_json(str(rest[:manifest_bytes], "ascii"))

    def weights(self) -> list[memoryview]:
        """In place. It reads each, and raises LoadError unless all are whole."""
        listed = self.manifest.get("weights", [])
        content, sizes = self._content, [size for size, _ in listed]
        places = list(_placed(self._end, sizes))
        whole = places[-1][1] + sizes[-1] if places else self._end
        if len(content) < whole:
            raise LoadError(f"{self._name} is truncated: it has {len(content)} of {whole} bytes")
        found = [content[start : start + n] for (_, start), n in zip(places, sizes, strict=True)]
        if (
            len(content) > whole
            or any(any(content[end:start]) for end, start in places)
            or [*map(engine.checksum, found)] != [checksum for _, checksum in listed]
        ):
            raise LoadError(f"{self._name} is damaged: the checksum of its weights does not match")
        return found

    def binary(self, place: list[int]) -> memoryview:
        offset, size = place
        if not 0 <= offset <= offset + size <= len(self._binaries):
            raise ValueError("a binary lies outside the file")
        return self._binaries[offset : offset + size]
