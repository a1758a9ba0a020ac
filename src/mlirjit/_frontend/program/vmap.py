"""`vmap`, as a parallel loop around one call. The core batches that loop where it pays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlirjit._base.transforms import thawed
from mlirjit._frontend.ir.builder import Block, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.reductions import is_any
from mlirjit._frontend.ops.elementwise import apply, as_array, as_operand
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.program.pytrees import Tree
from mlirjit._frontend.program.sweeps import shape_of
from mlirjit._frontend.program.transformed import TransformedCall
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.control import emit_each
from mlirjit._frontend.values.linalg import assign, require_equal
from mlirjit._frontend.values.merging import walk_arm
from mlirjit._frontend.values.model import describe, is_static
from mlirjit._frontend.values.numbers import Scalar, from_index, number, require
from mlirjit._frontend.values.values import Missing


def _is_axis(value: Any) -> bool:
    return value is None or isinstance(value, int)


def _axes_for(tree: Tree, given: Any, name: str) -> list[int | None]:
    axes = tree.spread(given, _is_axis)
    if axes is None or not all(map(_is_axis, axes)):
        raise Refusal(f"{name} has {given!r} for a value that is nested as {tree}")
    return axes


def _to_front(view: View, axis: int) -> View:
    axis %= view.ndim
    return view.with_axes([axis, *(a for a in range(view.ndim) if a != axis)]) if axis else view


def _row(rows: View, index: Scalar) -> Any:
    return as_operand(rows.builder, rows.part_at([index]))


class _Argument:
    def __init__(self, builder: Builder, value: Any, axes: Any) -> None:
        self.value = value
        # By a leaf's place: its array, with the mapped axis first.
        self.mapped: dict[int, View] = {}
        if axes is None:
            return
        self.tree = tree = Tree(builder, value)
        for place, axis in enumerate(_axes_for(tree, axes, "in_axes")):
            leaf = tree.leaves[place]
            if axis is None or tree.are_settings[place] or leaf is None or isinstance(leaf, str):
                continue
            if not isinstance(leaf, Array) or not -leaf.ndim <= axis < leaf.ndim:
                raise Refusal(
                    f"vmap cannot map axis {axis} of {describe(leaf)}", "give it None in in_axes"
                )
            self.mapped[place] = _to_front(leaf.stored(), axis)

    def at(self, index: Scalar) -> Any:
        if not self.mapped:
            return self.value
        rows = {place: _row(view, index) for place, view in self.mapped.items()}
        return self.tree.filled(rows.get(*x) for x in enumerate(self.tree.leaves))


class Vmap:
    def __init__(self, call: TransformedCall) -> None:
        self.call, self.builder = call, (builder := call.builder)
        axes, count = thawed(call.transform.in_axes), len(call.arguments)
        axes = [axes] * count if _is_axis(axes) else axes
        if not isinstance(axes, tuple | list) or len(axes) != count:
            raise Refusal(
                f"in_axes must be an int, None, or have an item for each of {count} arguments"
            )
        self.arguments = [_Argument(builder, *x) for x in zip(call.arguments, axes, strict=True)]
        self.keywords = {name: _Argument(builder, x, 0) for name, x in call.keywords.items()}
        every = (*self.arguments, *self.keywords.values())
        sizes = [view.shape[0] for argument in every for view in argument.mapped.values()]
        if call.transform.axis_size is not None:
            sizes.insert(0, number(builder, call.transform.axis_size))
        if not sizes:
            raise Refusal("vmap has no axis to map", "name one in in_axes, or give axis_size")
        for size in sizes[1:]:
            require_equal(sizes[0], size, ValueError, "vmap got axes of sizes {0} and {1}")
        self.count = sizes[0]

    def _result_at(self, index: Scalar) -> Tree:
        call = self.call
        keywords = {name: argument.at(index) for name, argument in self.keywords.items()}
        result = call.caller(
            call.transform.function, [x.at(index) for x in self.arguments], keywords
        )
        return Tree(self.builder, result)

    def _allocate(self, result: Tree, shapes: Sequence[Sequence[Scalar]]) -> None:
        self.result = result
        self.axes = _axes_for(result, thawed(self.call.transform.out_axes), "out_axes")
        self.outputs: dict[int, View] = {}
        for place, (leaf, shape) in enumerate(zip(result.leaves, shapes, strict=True)):
            if not isinstance(leaf, Scalar | Array):
                if not is_static(leaf):
                    raise Refusal(f"vmap cannot stack a result that is {describe(leaf)}")
                continue
            if not -len(shape) - 1 <= (axis := self.axes[place] or 0) <= len(shape):
                raise Refusal(f"out_axes has {axis} for a result that is {describe(leaf)}")
            axis %= len(shape) + 1
            sizes = [*shape[:axis], self.count, *shape[axis:]]
            self.outputs[place] = allocate(self.builder, leaf.dtype, sizes)

    def _store(self, result: Tree, index: Scalar) -> None:
        for place, output in self.outputs.items():
            rows, leaf = _to_front(output, self.axes[place] or 0), result.leaves[place]
            if isinstance(leaf, Scalar):
                rows.store([index], leaf.to(rows.dtype))
            else:
                assign(rows.part_at([index]), leaf.operand())

    def _loop(self, first: int) -> bool:
        """False, with nothing emitted, if the results' sizes cannot be known before it."""
        builder, variable = self.builder, self.builder.fresh()
        ahead, results = builder.reserve(), list[Tree]()

        def walk() -> Scalar:
            index = from_index(builder, variable, 0, max(self.count.high - 1, 0))
            results.append(self._result_at(index))
            return index

        with (
            builder.loop_body(builder.program_point()),
            builder.collecting_writes() as written,
            builder.collecting_allocations() as own,
        ):
            body, index = walk_arm(builder, walk)
            if index is Missing.NOTHING:
                return False
            is_parallel = written <= own and not builder.calls_outside and not builder.is_kernel
            if first:
                with builder.inside(body):
                    self._require_same_shapes(results[0])
            elif (shapes := self._hoisted_shapes(results[0], body, ahead)) is None:
                return False
            else:
                with builder.inside(ahead):
                    self._allocate(results[0], shapes)
            with builder.inside(body):
                self._store(results[0], index)
        emit_each(
            variable,
            number(builder, first),
            self.count,
            body,
            is_parallel,
            "mlirjit.prange" * is_parallel,
        )
        return True

    def _hoisted_shapes(self, result: Tree, body: Block, ahead: Block) -> list[list[Scalar]] | None:
        shapes = [list(shape_of(leaf)) for leaf in result.leaves]
        for shape in shapes:
            for axis, size in enumerate(shape):
                if size.constant is not None:
                    continue
                with self.builder.inside(body):
                    name = size.value.name
                if not self.builder.hoist(name, body, ahead):
                    return None
                shape[axis] = size.renamed(name).within(size.low, size.high)
                shape[axis].is_not_one = size.is_not_one
        return shapes

    def _require_same_shapes(self, result: Tree) -> None:
        message = "vmap got results with axes of sizes {0} and {1}"
        for place, output in self.outputs.items():
            wanted = _to_front(output, self.axes[place] or 0).shape[1:]
            for size, own in zip(wanted, shape_of(result.leaves[place]), strict=True):
                require_equal(size, own, ValueError, message)

    def _finished(self, place: int) -> Any:
        builder, output = self.builder, self.outputs[place]
        if self.axes[place] is not None and not self.result.are_settings[place]:
            return output
        require(self.count > 0, ValueError, "vmap has no result to give for an axis of None")
        first = as_array(builder, _row(output, number(builder, 0)))
        differs = apply(builder, "not_equal", output, first)
        are_numbers = (apply(builder, "equal", x, x) for x in (first, output))
        differs = apply(builder, "logical_and", differs, apply(builder, "logical_or", *are_numbers))
        message = "a result varies along the mapped axis, but out_axes has None for it"
        require(~truth(builder, is_any(builder, differs)), ValueError, message)
        return as_operand(builder, first)

    def run(self) -> Any:
        builder, zero = self.builder, number(self.builder, 0)
        if not self._loop(first=0):
            message = "vmap of an empty axis cannot tell the shape of the function's result"
            require(self.count > 0, ValueError, message)
            result = self._result_at(zero)
            self._allocate(result, list(map(shape_of, result.leaves)))
            self._store(result, zero)
            self._loop(first=1)
        builder.note_write()
        return self.result.filled(
            self._finished(place) if place in self.outputs else leaf
            for place, leaf in enumerate(self.result.leaves)
        )
