"""The elements that a boolean mask selects."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirjit._frontend.ir.scalars import DType, Value
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.control import Scalars, for_each
from mlirjit._frontend.values.lazy_arrays import LazyArray
from mlirjit._frontend.values.linalg import reduce
from mlirjit._frontend.values.numbers import INT64, LONGEST, Scalar, from_value, number


def count_true(mask: Array) -> Scalar:
    builder, source = mask.builder, mask.operand()
    key = ("count", mask.key, builder.memory_version)
    if (count := builder.recall(key)) is None:
        with builder.inside(builder.reserve()) as block:
            (total,) = reduce(
                builder,
                mask.shape,
                range(mask.ndim),
                [builder.constant(0, INT64)],
                lambda generic, before: [
                    builder.op(
                        "arith.addi",
                        *before,
                        builder.cast(source.read(generic, generic.axes), INT64),
                    )
                ],
            )
            count = Scalar(builder, int, total.load(()).name).within(0, LONGEST)
        # Often nothing needs it.
        block.result = count.name
        builder.remember(key, count)
    return count  # type: ignore[no-any-return]


def _pack(
    mask: Array, count: Scalar, dtypes: Sequence[DType], take: Callable[[Scalars], Sequence[Value]]
) -> list[View]:
    builder, chosen = mask.builder, mask.stored()
    # Every element is written, and only the chosen are stepped past: a branch would mispredict.
    packed = [allocate(builder, dtype, [count + 1]) for dtype in dtypes]

    def step(at: Scalars, carried: Scalars) -> Scalars:
        for target, value in zip(packed, take(at), strict=True):
            target.store(carried, value)
        return [(carried[0] + from_value(builder, chosen.load(at)).converted(int)).min(count)]

    with builder.initializing():
        for_each(mask.shape, [number(builder, 0)], step)
    return [target.seen_as([count]) for target in packed]


def nonzero(mask: Array) -> list[View]:
    mask = mask.stored()
    return _pack(mask, count_true(mask), [INT64] * mask.ndim, lambda at: [i.value for i in at])


class Selection(LazyArray):
    """`whole[mask]`. Arithmetic, a sum or a store under the same mask needs no packing."""

    def __init__(self, mask: Array, whole: Array) -> None:
        self.mask, self.whole = mask, whole
        self._mask_key = mask.key
        count = count_true(mask)

        def make() -> View:
            source = whole.stored()
            return _pack(mask, count, [whole.dtype], lambda at: [source.load(at)])[0]

        super().__init__(mask.builder, whole.dtype, [count], make)

    def is_under(self, mask: Array) -> bool:
        return self.is_current and self._mask_key == mask.key


def common_mask(arrays: Sequence[Array]) -> Array | None:
    first = arrays[0]
    if isinstance(first, Selection) and all(
        isinstance(x, Selection) and x.is_under(first.mask) for x in arrays
    ):
        return first.mask
    return None
