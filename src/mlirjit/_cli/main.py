"""The `mlirjit` command."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import mlirjit
from mlirjit._base.display import takes_colour
from mlirjit._cli import commands, saving
from mlirjit._cli.flags import add_list, add_options, add_pass_options
from mlirjit._cli.values import UsageError
from mlirjit._compiler.driver import STAGES

_EXAMPLES = {
    "run": ["stats.mlir -e moments '[1,2,3,6]'", "model.mlir inputs.npz -o outputs.npz"],
    "ir": ["model.mlir --stage asm", "model.mlir --trace time > /dev/null"],
    "opt": [
        "model.mlir --pipeline check-shapes,canonicalize",
        "loops.mlir --pipeline 'lower-linalg-to-loops{threads=false}' --target x86-64-v3",
        "--list",
    ],
    "report": ["model.mlir --fastmath"],
    "bench": ["model.mlir inputs.npz", "model.mjx inputs.npz --target x86-64-v3 --seconds 5"],
    "build": [
        "model.mlir --targets x86-64,x86-64-v3,aarch64,portable -o model.mjx",
        "model.mlir --targets aarch64 -o libmodel.so",
    ],
    "inspect": ["model.mjx --json"],
    "cache": ["clear"],
    "info": [""],
}


class _Parser(argparse.ArgumentParser):
    def _parse_optional(self, arg_string: str):  # type: ignore[no-untyped-def]  # varies by Python
        # By itself, argparse takes -1e-3 and -inf for flags.
        if re.match(r"-(\.?\d|inf|nan)", arg_string):
            return None
        return super()._parse_optional(arg_string)


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="the program, or - for standard input")
    add_options(parser)


def _add_call(parser: argparse.ArgumentParser) -> None:
    _add_source(parser)
    parser.add_argument(
        "arguments",
        nargs="*",
        metavar="ARG",
        help="a number, a list such as [1,2], a .npy file, or a .npz file of several arguments",
    )
    add_list(parser, "--shared-libs", metavar="PATHS", what="libraries to link")
    parser.add_argument("--target", help="the variant of an executable to load; default: the best")
    parser.add_argument("-e", "--entry", metavar="NAME", help="default: main, or the only function")


def _add_run(parser: argparse.ArgumentParser) -> None:
    _add_call(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="save the results to .npy or .npz")


def _add_bench(parser: argparse.ArgumentParser) -> None:
    _add_call(parser)
    parser.add_argument("--seconds", type=float, default=1.0, help="how long to keep calling")


def _add_ir(parser: argparse.ArgumentParser) -> None:
    _add_source(parser)
    parser.add_argument("-s", "--stage", choices=STAGES, default="lowered", help="default: lowered")


def _add_opt(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", help="MLIR; default: standard input")
    add_pass_options(parser, "the passes, upstream's or mlirjit's, with commas between")
    parser.add_argument(
        "--target",
        choices=commands.CPUS,
        default="host",
        help="the CPU; default: host",
    )
    parser.add_argument("--list", action="store_true", help="list mlirjit's passes and exit")


def _add_build(parser: argparse.ArgumentParser) -> None:
    _add_source(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="NAME.mjx, NAME.o or libNAME.so")
    add_list(parser, "-t", "--targets", "--target", metavar="NAMES", what="what to compile for")
    parser.add_argument("--emit", choices=saving.SUFFIXES, help="default: by the output's suffix")
    parser.add_argument("--prefix", help="C calls function f as PREFIX_f; default: NAME")
    parser.add_argument("--cc", help="the C compiler that links a shared library")
    add_list(parser, "--shared-libs", metavar="PATHS", what="libraries that it links")


def _add_inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="an .mjx file, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")


_COMMANDS: dict[str, tuple[Callable[..., None], Callable[[argparse.ArgumentParser], None]]] = {
    "run": (commands.run, _add_run),
    "ir": (commands.ir, _add_ir),
    "opt": (commands.opt, _add_opt),
    "report": (commands.report, _add_source),
    "bench": (commands.bench, _add_bench),
    "build": (saving.build, _add_build),
    "inspect": (saving.inspect, _add_inspect),
    "cache": (saving.cache, _add_cache),
    "info": (commands.info, lambda parser: None),
}


def _with_examples(examples: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    lines = [f"  mlirjit {name} {rest}".rstrip() for name in examples for rest in examples[name]]
    return {
        "epilog": "\n".join(["examples:", *lines]),
        # A later flag would break a script that abbreviates one.
        "allow_abbrev": False,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }


def _parse(argv: Sequence[str]) -> tuple[Callable[..., None], argparse.Namespace]:
    top = _Parser(
        prog="mlirjit",
        description=mlirjit.__doc__,
        **_with_examples({name: examples[:1] for name, examples in _EXAMPLES.items()}),
    )
    top.add_argument("--version", action="version", version=f"mlirjit {mlirjit.__version__}")
    subcommands = top.add_subparsers(metavar="COMMAND", required=True)
    parsers = {}
    for name, (command, add_arguments) in _COMMANDS.items():
        parsers[name] = subcommands.add_parser(
            name,
            help=command.__doc__,
            description=command.__doc__,
            **_with_examples({name: _EXAMPLES[name]}),
        )
        add_arguments(parsers[name])
    if not argv or argv[0] not in parsers:
        top.parse_args(argv)
    # A parser with subcommands cannot take flags between its positional arguments.
    return _COMMANDS[argv[0]][0], parsers[argv[0]].parse_intermixed_args(argv[1:])


def main(argv: Sequence[str] | None = None) -> int:
    command, settings = _parse(sys.argv[1:] if argv is None else argv)
    try:
        command(settings)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (mlirjit.Error, UsageError, OSError, TypeError, ValueError, OverflowError) as error:
        label = "\x1b[1;31merror:\x1b[0m" if takes_colour(sys.stderr) else "error:"
        print(f"mlirjit: {label} {error}", file=sys.stderr)
        return 1
    return 0
