"""The subcommands for executables and the cache."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._cli.inputs import read_executable, read_options, read_program
from mlirjit._cli.progress import Progress
from mlirjit._cli.values import UsageError
from mlirjit._compiler import cache as disk_cache
from mlirjit._saving.build import DEFAULT_TARGETS, build_source
from mlirjit._saving.executable import Executable
from mlirjit._values.signature import FunctionSpec

SUFFIXES = {"mjx": ".mjx", "object": ".o", "shared": ".so"}


def build(settings: Namespace) -> None:
    """Compile a program to an .mjx executable, or to an object or a library for C."""
    given = Path(settings.output or "")
    by_suffix = (kind for kind, suffix in SUFFIXES.items() if suffix in given.suffixes)
    kind = settings.emit or next(by_suffix, "mjx")
    if not settings.emit and given.suffix in (".a", ".dll", ".dylib", ".exe", ".h", ".c", ".s"):
        raise UsageError(f"cannot write a {given.suffix} file; name it .mjx, .o or .so")
    if not settings.output and settings.file == "-":
        raise UsageError("name the output with -o")
    output = given if settings.output else Path(Path(settings.file).stem + SUFFIXES[kind])
    if output.exists() and settings.file != "-" and output.samefile(settings.file):
        raise UsageError(f"{output} is the input; name another output with -o")
    if kind != "shared" and (settings.cc or settings.shared_libs):
        raise UsageError("--cc and --shared-libs are for a shared library; symbols bind on load")
    source, options = read_program(settings), read_options(settings)
    with Progress("compiling", is_wanted=not settings.trace) as progress:
        if kind == "mjx":
            targets = settings.targets or DEFAULT_TARGETS
            return build_source(source, options, targets, announce=progress.say).save(output)
        written = _export(source, options, kind, output, settings)
    print(f"wrote {', '.join(map(str, written))}")


def _export(
    source: Source, options: Options, kind: str, output: Path, settings: Namespace
) -> Sequence[Path]:
    from mlirjit._saving.c_export import Export

    target, *others = settings.targets or ["host"]
    if others:
        raise UsageError("an object or a shared library is for one target")
    export = Export(source, options, target, output, settings.prefix)
    if kind == "object":
        return export.write_object()
    return export.write_library(settings.cc, settings.shared_libs or ())


def _describe(executable: Executable) -> dict[str, Any]:
    manifest, interface = executable._manifest, executable._interface
    obstacles = {target: executable._obstacle(target) for target in executable.targets}
    globals_ = {item["symbol"]: item["text"] for item in interface["globals"]}
    externals = {symbol: item["text"] for symbol, item in interface["externals"].items()}
    return {
        "format": executable._file.version,
        "abi": manifest["abi"],
        "producer": manifest["producer"],
        "size": sum(map(len, executable._pieces)),
        "weights": sum(map(len, executable._source.weights)),
        "source": executable._source.name,
        "options": manifest["options"],
        "chosen": None if all(obstacles.values()) else executable._choose(None).target,
        "variants": [
            {
                "target": target,
                "size": sum(map(len, binaries.values())),
                "binaries": {name: len(binary) for name, binary in binaries.items()},
                "obstacle": obstacles[target] or None,
            }
            for target, binaries in executable._binaries.items()
        ],
        "functions": {item["name"]: item["text"] for item in interface["functions"]},
        "globals": {
            item["name"]: item["text"] for item in interface["globals"] if not item["external"]
        },
        "symbols": {
            item["name"]: (globals_ | externals).get(item["symbol"], item["type"])
            for item in interface["imports"]
        },
    }


def _size(count: int) -> str:
    for unit, scale in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} bytes"


def inspect(settings: Namespace) -> None:
    """Show an executable's variants, functions and needed symbols."""
    facts = _describe(executable := read_executable(settings.file))
    if settings.json:
        print(json.dumps(facts, indent=2))
        return
    print(
        f"{facts['source']}: {_size(facts['size'])}, format {facts['format']}, from mlirjit "
        f"{facts['producer']['mlirjit']} with LLVM {facts['producer']['llvm']}\nvariants:"
    )
    width = max(len(variant["target"]) for variant in facts["variants"])
    for variant in facts["variants"]:
        usable = "chosen here" if variant["target"] == facts["chosen"] else "runs here"
        size = _size(variant["size"])
        print(f"  {variant['target']:{width}}  {size:>10}  {variant['obstacle'] or usable}")
    specs = map(FunctionSpec, executable._interface["functions"])
    facts["functions"] = {spec.title: spec.text for spec in specs}
    titles = {"functions": "functions", "globals": "globals", "symbols": "needed symbols"}
    for section, title in titles.items():
        if facts[section]:
            print(f"{title}:", *(f"{k}: {v}" for k, v in facts[section].items()), sep="\n  ")


def cache(settings: Namespace) -> None:
    """Show or clear the disk cache."""
    if settings.action == "clear":
        disk_cache.clear()
    entries = disk_cache.entries()
    used = sum(status.st_size for _, status in entries)
    print(f"folder: {disk_cache.folder()}")
    print(f"entries: {len(entries)}")
    print(f"size: {_size(used)} of {_size(disk_cache.capacity())}")
