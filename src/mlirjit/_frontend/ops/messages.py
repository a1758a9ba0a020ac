"""`print`, `raise` and `assert`."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from mlirjit._base.templates import PRINT_PREFIX, class_name
from mlirjit._errors import RAISED
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.scalars import Value
from mlirjit._frontend.ops.handing import handed_over
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.coercions import as_constant
from mlirjit._frontend.values.numbers import INT64, number


@implements(print)
def _print(
    builder: Builder,
    *values: Any,
    sep: Any = " ",
    end: Any = "\n",
    file: Any = None,
    flush: Any = None,
) -> None:
    if file is not None and file is not sys.stdout and file is not sys.stderr:
        raise Refusal("print() can write only to sys.stdout or sys.stderr")
    if builder.is_quiet:
        return
    settings = (
        sep,
        end,
        "stderr" if file is sys.stderr else "stdout",
        number(builder, 0 if flush is None else as_constant(flush, "flush")),
    )
    template, ssa = handed_over(builder, (*settings, *values))
    # Equal templates may come with memrefs of different types.
    symbol = PRINT_PREFIX + (json.dumps(template) + " " * len(builder.declarations)).encode().hex()
    parameters = ", ".join(
        h.type + ' {bufferization.access = "read"}' * (h.type != "i64") for h in ssa
    )
    builder.declarations[symbol] = f"func.func private @{symbol}({parameters})"
    builder.call(symbol, ssa)


def raise_exception(builder: Builder, kind: type | None, arguments: Sequence[Any]) -> NoReturn:
    """With no kind, it is a failed assert."""
    template, ssa = handed_over(builder, tuple(arguments))
    if any(value.type != "i64" for value in ssa):
        raise Refusal(
            "an exception cannot hold an array", "give it numbers, such as the array's shape"
        )
    if kind:
        builder.host.classes[class_name(kind)] = kind
    # A caller in C reads the first string alone.
    plain = ": ".join(
        [kind.__name__ if kind else "AssertionError", *(a for a in arguments if isinstance(a, str))]
    )
    message = (
        plain.replace("\0", " ")
        + "\0"
        + json.dumps([kind and class_name(kind), len(ssa), template])
    )
    builder.fault_unless(
        number(builder, False).value, RAISED, message, [Value(value.name, INT64) for value in ssa]
    )
    raise Unreachable
