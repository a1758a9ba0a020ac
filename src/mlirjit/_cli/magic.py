"""IPython's `%%mlir`."""

from __future__ import annotations

import argparse
import importlib
import shlex
from keyword import iskeyword
from typing import Any, NoReturn

from mlirjit._base.options import options_from
from mlirjit._base.source import from_bytes
from mlirjit._cli.flags import add_list, add_options
from mlirjit._compiler.driver import STAGES
from mlirjit._errors import CompileError, LinkError
from mlirjit._linking.resolve import Linker
from mlirjit._modules.module import load_source


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise importlib.import_module("IPython.core.error").UsageError(f"%%mlir: {message}")


def _parser() -> argparse.ArgumentParser:
    description = "Compile the cell, and define each of its public functions."
    parser = _Parser("%%mlir", description=description, add_help=False, allow_abbrev=False)
    parser.add_argument("name", nargs="?", help="define the Module under this name instead")
    parser.add_argument("--stage", choices=STAGES, help="show the program after this stage")
    parser.add_argument("--symbols", metavar="NAME", help="a variable that holds external symbols")
    add_list(parser, "--shared-libs", metavar="PATHS", what="libraries to link")
    add_options(parser)
    return parser


def register(shell: Any) -> None:
    parser = _parser()

    def mlir(line: str, cell: str) -> Any:
        settings = parser.parse_args(shlex.split(line, comments=True))
        if settings.name and (not settings.name.isidentifier() or iskeyword(settings.name)):
            parser.error(f"{settings.name!r} cannot name a variable")
        linker = Linker(settings.symbols and shell.ev(settings.symbols), settings.shared_libs)
        try:
            source = from_bytes(cell.encode(), "<cell>")
            module = load_source(source, options_from(vars(settings)), linker)
        except (CompileError, LinkError) as error:
            # IPython shows these lines in place of a traceback through our own code.
            lines = [f"{type(error).__name__}: {error}"]
            error._render_traceback_ = lambda: lines  # type: ignore[union-attr]
            raise
        shell.push({settings.name: module} if settings.name else {k: module[k] for k in module})
        return module.ir(settings.stage) if settings.stage else module

    mlir.__doc__ = parser.format_help()
    shell.register_magic_function(mlir, "cell")
