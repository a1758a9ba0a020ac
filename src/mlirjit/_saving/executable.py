"""Executable: what an .mjx file holds."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._base.version import __version__
from mlirjit._compiler import files
from mlirjit._compiler.container import Reader, Writer
from mlirjit._compiler.registry import UnknownTarget, find_backend, serialize
from mlirjit._compiler.variant import Variant, this_machine
from mlirjit._errors import CompileError, LoadError
from mlirjit._native import engine
from mlirjit._values.help import describe_program, documented_by

if TYPE_CHECKING:
    from typing import Any

# MLIRJIT_ABI_VERSION
ABI_VERSION = 2
_LEAST_MAPPED = 1 << 20
_SAVED_OPTIONS = ("opt_level", "pipeline", "checks", "fastmath", "parallel", "debug")


def _describe(executable: Executable) -> str:
    functions = {item["name"]: item["text"] for item in executable._interface["functions"]}
    subject = f"{executable._source.name}, for {', '.join(executable.targets)}"
    return describe_program(subject, functions)


@documented_by(_describe)
class Executable:
    """A program, compiled for one or more targets. `build` makes one, and `load` runs one."""

    __module__ = "mlirjit"

    def __init__(self, content: bytes, name: str = "the executable") -> None:
        if not isinstance(content, bytes):
            raise TypeError(
                f"content: expected bytes, got {type(content).__name__}; mlirjit.load takes a path"
            )
        self._open([content], name)

    @classmethod
    def _of(
        cls, pieces: list[bytes | memoryview], name: str, weights: Sequence[memoryview] = ()
    ) -> Executable:
        executable = cls.__new__(cls)
        executable._open(pieces, name, weights)
        return executable

    def _open(
        self, pieces: list[bytes | memoryview], name: str, weights: Sequence[memoryview] = ()
    ) -> None:
        """Unless `weights` are given, the one piece is the whole file."""
        self._pieces = pieces
        self._name = name
        try:
            self._file = Reader(pieces[0], name)
            if not weights and (weights := self._file.weights()):
                from mlirjit._compiler.weights import aligned

                weights = [aligned(weight) for weight in weights]
            self._manifest = manifest = self._file.manifest
            self._binaries = {
                variant["target"]: {k: self._file.binary(v) for k, v in variant["binaries"].items()}
                for variant in manifest["variants"]
            }
            source = manifest["source"]
            text = bytes(self._file.binary(source["content"]))
            self._source = Source(
                text, source["name"], source["language"] == "llvm", weights=tuple(weights)
            )
            self._options = Options(
                **{option: manifest["options"][option] for option in _SAVED_OPTIONS},
                check_races=manifest["options"].get("check_races", False),
                translate=_lost_hook if manifest["options"]["hooked"] else None,
            )
            self._required = frozenset(manifest.get("required", ()))
            self._abi = int(manifest["abi"])
            self._interface = dict(manifest["interface"])
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise LoadError(f"{name} is damaged: its manifest is wrong ({error!r})") from None

    @property
    def targets(self) -> list[str]:
        """The targets that it has a variant for, in the order that they were asked for."""
        return list(self._binaries)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .mjx file. If that fails, what was at `path` is left as it was."""
        files.save(path, self._pieces)

    def __bytes__(self) -> bytes:
        return b"".join(self._pieces)

    def __reduce__(self) -> tuple[Any, ...]:
        return Executable, (bytes(self),)

    def __repr__(self) -> str:
        return f"<mlirjit.Executable of {self._source.name} for {', '.join(self.targets)}>"

    def _variant(self, target: str) -> Variant:
        variant = Variant(target, self._source, self._options)
        variant.binaries = _Binaries(self._binaries[target])
        variant._interface = self._interface
        return variant

    def _obstacle(self, target: str) -> str:
        """Why a variant cannot load here, or ""."""
        if self._abi > ABI_VERSION:
            return f"it needs version {self._abi} of the runtime ABI, from a newer mlirjit"
        try:
            missing = list(find_backend(target).lacks(self._variant(target), this_machine()))
        except UnknownTarget as error:
            return str(error)
        except Exception as error:
            return f"its backend failed: {error!r}"
        return f"this machine lacks {', '.join(map(str, missing))}" if missing else ""

    def _choose(self, target: str | None) -> Variant:
        if target is not None and target not in self._binaries:
            has = ", ".join(self.targets)
            raise LoadError(f"{self._name} has no variant for {target!r}; it has: {has}")
        obstacles = {name: self._obstacle(name) for name in ([target] if target else self.targets)}
        if usable := [name for name, obstacle in obstacles.items() if not obstacle]:
            return self._variant(max(usable, key=lambda name: find_backend(name).priority))
        reasons = "".join(f"\n  {name}: {obstacle}" for name, obstacle in obstacles.items())
        raise LoadError(f"cannot run {self._name} here. It has {', '.join(self.targets)}:{reasons}")


class _Binaries(Mapping[str, bytes]):
    """Copies out of the file only what is asked for."""

    def __init__(self, views: Mapping[str, memoryview]) -> None:
        self._views = views

    def __getitem__(self, name: str) -> bytes:
        return bytes(self._views[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)


def _lost_hook(text: str) -> str:
    raise ValueError("this module was compiled with a hook, and hooks are not saved")


def make_variant(target: str, source: Source, options: Options) -> Variant:
    find_backend(target)
    variant = Variant(target, source, options)
    try:
        serialize(variant)
    except CompileError as error:
        raise error._with_note(f"note: while building the variant for {target!r}") from None
    except Exception as error:
        message = f"the backend failed to build the variant for {target!r}: {error!r}"
        raise CompileError(message, source.name) from error
    return variant


def assemble(variants: Sequence[Variant], required: Iterable[str] = ()) -> Executable:
    """From variants of one program, each serialised."""
    first, writer = variants[0], Writer()
    source, options = first._source, first._options
    known = next(filter(None, (variant._interface for variant in variants)), None)
    manifest = {
        "abi": ABI_VERSION,
        "producer": {"mlirjit": __version__, "llvm": engine.describe_host()["llvm"]},
        "source": {
            "name": source.name,
            "language": "llvm" if source.is_llvm else "mlir",
            "content": writer.add(source.content),
        },
        "options": {name: getattr(options, name) for name in _SAVED_OPTIONS}
        | {"hooked": options.has_hooks, "check_races": options.check_races},
        "interface": known or first._make("prepared", portable=True).interface,
        "required": sorted(required),
        "variants": [
            {
                "target": variant.target,
                "binaries": {k: writer.add(v) for k, v in sorted(variant.binaries.items())},
            }
            for variant in variants
        ],
    }
    return Executable._of(writer.finish(manifest, source.weights), "the executable", source.weights)


def read_executable(path: str | os.PathLike[str]) -> Executable:
    """A large file is mapped, if nothing that happens to it can then reach us."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size < _LEAST_MAPPED:
            return Executable(file.read(), os.fsdecode(path))
        try:
            content = memoryview(engine.MappedFile(file.fileno()))
        except OSError:
            from mlirjit._compiler.weights import allocate

            content = allocate(size)
            content = content[: file.readinto(content)]
    return Executable._of([content], os.fsdecode(path))
