"""The program and the options that a command line names."""

from __future__ import annotations

import sys
from argparse import Namespace

from mlirjit._base.options import Options, options_from
from mlirjit._base.source import Source, from_bytes, from_file
from mlirjit._cli.values import UsageError
from mlirjit._compiler.container import MAGIC
from mlirjit._saving.executable import Executable


def _read(path: str) -> tuple[bytes, str]:
    if path == "-":
        return sys.stdin.buffer.read(), "<stdin>"
    with open(path, "rb") as file:
        return file.read(), path


def _source(content: bytes, name: str) -> Source:
    # A pipe may be empty, as for `mlir-opt`.
    return (from_bytes if name == "<stdin>" else from_file)(content, name)


def read_options(settings: Namespace) -> Options:
    return options_from(vars(settings))


def read_executable(path: str) -> Executable:
    return Executable(*_read(path))


def read_program(settings: Namespace) -> Source:
    content, name = _read(settings.file)
    if content.startswith(MAGIC):
        raise UsageError(f"{name} is an executable, which only run, bench and inspect take")
    return _source(content, name)


def read_either(settings: Namespace) -> Source | Executable:
    content, name = _read(settings.file)
    if not content.startswith(MAGIC) and not name.endswith(".mjx"):
        if settings.target:
            raise UsageError("--target chooses a variant of an executable, and this is not one")
        return _source(content, name)
    if read_options(settings)._replace(cache=True) != Options():
        raise UsageError(f"{name} is compiled already; give those options to mlirjit build")
    return Executable(content, name)
