"""The options as flags, for the command line and the cell magic."""

from __future__ import annotations

import argparse

from mlirjit._base.options import TRACES

_SWITCH = argparse.BooleanOptionalAction


def add_pass_options(parser: argparse.ArgumentParser, pipeline_help: str) -> None:
    """The options that a single pass can heed."""
    parser.add_argument(
        "-O", "--opt-level", type=int, choices=range(4), default=3, help="default: 3"
    )
    parser.add_argument("--pipeline", help=pipeline_help)
    parser.add_argument("--checks", action=_SWITCH, default=True, help="check indices and shapes")
    parser.add_argument("--parallel", action=_SWITCH, default=True, help="use threads")
    parser.add_argument(
        "--check-races", action=_SWITCH, default=False, help="find races in kernels"
    )
    parser.add_argument("--trace", choices=TRACES, help="show each pass's time, or the IR after it")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_pass_options(parser, "MLIR passes to run before automatic lowering")
    parser.add_argument(
        "--fastmath", action=_SWITCH, default=False, help="reorder float arithmetic"
    )
    parser.add_argument(
        "--debug", action=_SWITCH, default=False, help="add line tables for gdb and perf"
    )
    parser.add_argument("--cache", action=_SWITCH, default=True, help="use the disk cache")


def add_list(parser: argparse.ArgumentParser, *flags: str, metavar: str, what: str) -> None:
    parser.add_argument(
        *flags,
        action="extend",
        type=lambda words: words.split(","),
        metavar=metavar,
        help=f"{what}, with commas between",
    )
