"""Branches, loops, assertions and random numbers."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from mlirjit._importers.torch.arrays import reduce, reshape
from mlirjit._importers.torch.reductions import top_k
from mlirjit._importers.torch.table import Call, rule
from mlirjit._importers.torch.tensors import VALUE_ERROR, Operand, Tensor, Unsupported

ASSERTION_ERROR = 1


@rule("cond")
def _cond(call: Call, test: Operand, *rest: Any) -> list[Tensor]:
    *branches, operands = rest
    results = [(call.shape_of(i), example.dtype) for i, example in enumerate(call.inferred)]

    def run(branch: Any) -> list[Tensor]:
        found = call.importer.run(branch.graph, list(operands))
        return [x.with_shape(shape) for x, (shape, _) in zip(found, results, strict=True)]

    regions = [call.block.region([], functools.partial(run, branch)) for branch in branches]
    return call.block.ops(
        "if", [reshape(call.block.scalar(test, torch.bool), ())], results, regions
    )


@rule("while_loop")
def _while_loop(
    call: Call, test: Any, body: Any, carried: Sequence[Any], others: Sequence[Any]
) -> list[Tensor]:
    if not all(isinstance(x, Tensor) for x in carried):
        raise Unsupported("that carries a number, and not a tensor")
    types = [(x.shape, x.dtype) for x in carried]
    run = call.importer.run
    regions = [
        call.block.region(types, lambda *x: [reshape(run(test.graph, [*x, *others])[0], ())]),
        call.block.region(types, lambda *x: run(body.graph, [*x, *others])),
    ]
    return call.block.ops("while", carried, types, regions)


@rule("_assert_tensor_metadata", "sym_constrain_range", "sym_constrain_range_for_size")
def _known_already(call: Call, *_: Any) -> None:
    pass


@rule("_assert_scalar")
def _assert_scalar(call: Call, holds: Operand, message: str) -> None:
    call.block.require(holds, VALUE_ERROR, message)


@rule("_assert_async")
def _assert_tensor(call: Call, holds: Tensor, message: str = "an assertion failed") -> None:
    call.block.require(reduce(holds.to(torch.bool), "and"), ASSERTION_ERROR, message)


def _drawn(call: Call, fill: Any, dtype: Any = None) -> Tensor:
    dtype = dtype or call.dtype
    return call.importer.drawn(
        lambda shape: fill(torch.empty(shape, dtype=dtype)), call.shape, dtype
    )


@rule("rand.default", "rand_like.default")
def _rand(call: Call, *_: Any) -> Tensor:
    return _drawn(call, torch.Tensor.uniform_)


@rule("randn.default", "randn_like.default")
def _randn(call: Call, *_: Any) -> Tensor:
    return _drawn(call, torch.Tensor.normal_)


@rule("randperm.default")
def _randperm(call: Call, *_: Any) -> Tensor:
    return _drawn(call, lambda x: torch.randperm(len(x), out=x))


@rule("randint.default", "randint.low")
def _randint(call: Call, *rest: Any) -> Tensor:
    bounds = rest[:-5]
    if not all(isinstance(bound, int) for bound in bounds):
        raise Unsupported("with a bound that is not fixed")
    return _drawn(call, lambda x: x.random_(*[0, *bounds][-2:]))


@rule("bernoulli.p")
def _bernoulli(call: Call, _: Tensor, chance: float, generator: Any) -> Tensor:
    return _drawn(call, lambda x: x.bernoulli_(chance, generator=generator))


@rule("bernoulli.default", "bernoulli.Tensor")
def _bernoulli_each(call: Call, x: Tensor, chances: Any, *_: Any) -> Tensor:
    given = chances if isinstance(chances, Tensor) else x
    return _drawn(call, torch.Tensor.uniform_, torch.float64) < given


@rule("uniform", "normal_functional", "exponential", "cauchy", "log_normal", "geometric")
def _distribution(call: Call, _: Tensor, *parameters: Any) -> Tensor:
    method = str(call.node.target).split(".")[1].removesuffix("_functional") + "_"
    *numbers, generator = parameters
    if not all(isinstance(number, int | float) for number in numbers):
        raise Unsupported("with a parameter that is not fixed")
    return _drawn(call, lambda x: getattr(x, method)(*numbers, generator=generator))


@rule("multinomial")
def _multinomial(call: Call, weights: Tensor, count: int, replaces: bool, generator: Any) -> Tensor:
    """The first to arrive wins, where each waits for an exponential time at its weight's rate."""
    if replaces and count != 1:
        raise Unsupported("with replacement")
    weights, rows = weights.widened(), [weights.rank - 1]
    is_valid = reduce((weights >= 0) & (weights < math.inf), "and", rows) & reduce(
        weights > 0, "or", rows
    )
    call.block.require(
        reduce(is_valid, "and"),
        VALUE_ERROR,
        "multinomial needs finite weights, with a positive one and no negative one",
    )
    waits = call.importer.drawn(
        lambda shape: torch.empty(shape, dtype=weights.dtype).exponential_(generator=generator),
        weights.shape,
        weights.dtype,
    )
    return top_k(call, weights / waits, count, -1, True, True)[1]


@rule("native_dropout")
def _dropout(call: Call, x: Tensor, chance: float, is_training: bool | None) -> list[Tensor]:
    if is_training is False or not chance:
        return [x, call.block.full(x.shape, True, torch.bool)]
    kept = _drawn(call, lambda mask: mask.bernoulli_(1 - chance), torch.bool)
    return [x.widened() * kept * (0 if chance == 1 else 1 / (1 - chance)), kept]
