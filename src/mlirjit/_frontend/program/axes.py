"""A call of the library whose axis is known only when the program runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ops.messages import raise_exception
from mlirjit._frontend.values.coercions import RepeatedAxis, UnknownAxis
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.numbers import number
from mlirjit._frontend.values.trees import leaves_of, shaped_like


def for_each_axis(
    builder: Builder,
    call: Callable[[Sequence[Any], Mapping[str, Any]], Any],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    """Makes the call; or, if it needs to know an axis, one call for each that it may be."""
    undo = builder.checkpoint()
    try:
        return call(arguments, keywords)
    except UnknownAxis as unknown:
        given = [list(arguments), list(keywords.values())]
        if not any(leaf is unknown.axis for leaf in leaves_of(given)):
            raise
        leaf, rank = unknown.axis, unknown.rank
        undo()
    axis = leaf.converted(int)

    def along(own: int) -> Any:
        if own == rank:
            details = [axis, number(builder, rank)]
            raise_exception(builder, np.exceptions.AxisError, details)

        def take() -> Any:
            leaves = (number(builder, own) if x is leaf else x for x in leaves_of(given))
            positional, named = shaped_like(given, leaves)
            try:
                return for_each_axis(
                    builder, call, positional, dict(zip(keywords, named, strict=True))
                )
            except RepeatedAxis as repeated:
                builder.fail(ValueError, repeated.message)

        return choose(axis.equals(own) | axis.equals(own - rank), take, lambda: along(own + 1))

    return along(0)
