"""Random programs on random layouts: two opt levels, one thread and many, and NumPy all agree.

The numbers are integers, which wrap alike everywhere and so are exact in any order.
"""

import numpy as np
import pytest
from helpers import function, random
from hypothesis import given, settings
from hypothesis import strategies as st

import mlirjit as mj

OPS = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "xori": np.bitwise_xor,
    "maxsi": np.maximum,
    "minsi": np.minimum,
}
ROW = "memref<?xi64, strided<[?], offset: ?>>"
GRID = "memref<?x?xi64, strided<[?, ?], offset: ?>>"

expressions = st.recursive(
    st.sampled_from(["a", "b"]),
    lambda inner: st.tuples(st.sampled_from(list(OPS)), inner, inner),
    max_leaves=5,
)
layouts = st.tuples(st.booleans(), st.sampled_from([1, 1, 2, -1]), st.sampled_from([1, 1, 3, -2]))
lengths = st.sampled_from([0, 1, 2, 7, 16, 37, 260, 411])


def emit(expression, type_, name="%e"):
    """Lines that compute an expression of %a and %b, and the name of its value."""
    if isinstance(expression, str):
        return "", f"%{expression}"
    (first, x), (second, y) = (emit(expression[i], type_, f"{name}{i}") for i in (1, 2))
    return f"{first}{second}{name} = arith.{expression[0]} {x}, {y} : {type_}\n", name


def evaluate(expression, a, b):
    if isinstance(expression, str):
        return {"a": a, "b": b}[expression]
    with np.errstate(over="ignore"):
        return OPS[expression[0]](evaluate(expression[1], a, b), evaluate(expression[2], a, b))


def laid_out(shape, layout, seed):
    transposed, *steps = layout
    rows, columns = shape[::-1] if transposed else shape
    view = random((rows * abs(steps[0]), columns * abs(steps[1])), int, seed)[
        :: steps[0], :: steps[1]
    ]
    return view.T if transposed else view


def each_way(source):
    """The function at each opt level, each time under another number of threads."""
    before = mj.get_num_threads()
    try:
        for opt_level, counts in ((0, [1]), (3, [1, 4])):
            f = mj.compile(source, opt_level=opt_level).f
            for count in counts:
                mj.set_num_threads(count)
                yield f
    finally:
        mj.set_num_threads(before)


def generic(expression, maps, kept, combine, operands, result=""):
    lines, value = emit(expression, "i64")
    spelled = ", ".join(
        f"affine_map<(i, j) -> ({', '.join(indices)})>" for indices in [*maps, kept]
    )
    iterators = ", ".join('"parallel"' if loop in kept else '"reduction"' for loop in "ij")
    return f"""linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{iterators}]}}
        {operands} {{
        ^body(%a: i64, %b: i64, %old: i64):
          {lines}%new = arith.{combine} %old, {value} : i64
          linalg.yield %new : i64
        }} {result}\n"""


@settings(max_examples=50)
@given(
    expressions,
    expressions,
    st.sampled_from(["ij", "ji", "i", "j"]),
    st.sampled_from(["ij", "ji", "i", "j", ""]),
    st.sampled_from(["addi", "maxsi", "xori"]),
    st.sampled_from(["dynamic tensor", "static tensor", "strided memref"]),
    st.tuples(lengths, lengths),
    st.tuples(layouts, layouts),
)
def test_linalg(first, second, read, kept, combine, kind, shape, layout):
    """An elementwise op with a broadcast or a transpose, which feeds a map or a reduction."""
    size = dict(zip("ij", shape, strict=True))

    def type_of(indices):
        sizes = "".join(f"{size[i]}x" if kind == "static tensor" else "?x" for i in indices)
        if kind == "strided memref":
            return f"memref<{sizes}i64, strided<[{', '.join('?' * len(indices))}], offset: ?>>"
        return f"tensor<{sizes}i64>"

    def array(indices, layout, seed):
        full = laid_out(([size[i] for i in indices] + [1, 1])[:2], layout, seed)
        return full[(slice(None),) * len(indices) + (0,) * (2 - len(indices)) + (...,)]

    x, y, out = (type_of(indices) for indices in ("ij", read, kept))
    is_tensor = kind != "strided memref"
    steps = [
        generic(
            first,
            ["ij", read],
            "ij",
            "subi",
            f"ins(%x, %y : {x}, {y}) outs(%scratch : {x})",
            f"-> {x}" * is_tensor,
        ),
        generic(
            second,
            ["ij", "ij"],
            kept,
            combine,
            f"ins({'%t' if is_tensor else '%scratch'}, %x : {x}, {x}) outs(%out : {out})",
            f"-> {out}" * is_tensor,
        ),
    ]
    body = (
        f"%t = {steps[0]}%r = {steps[1]}return %r : {out}"
        if is_tensor
        else f"{''.join(steps)}return %out : {out}"
    )
    source = function(f"%x: {x}, %y: {y}, %scratch: {x}, %out: {out}", out, body)

    a, b, start = array("ij", layout[0], 1), array(read, layout[1], 2), array(kept, layout[1], 3)
    spread = {"ij": b, "ji": b.T, "i": b.reshape(-1, 1), "j": b.reshape(1, -1)}[read]
    terms = evaluate(second, 0 * a - evaluate(first, a, spread), a)
    terms = np.moveaxis(terms, ["ij".index(i) for i in kept], range(-len(kept), 0))
    terms = terms.reshape(int(np.prod(terms.shape[: 2 - len(kept)])), *start.shape)
    expected = OPS[combine].reduce(np.concatenate([start[None], terms]))
    for f in each_way(source):
        np.testing.assert_array_equal(
            f(a, b, np.zeros(shape, int), array(kept, layout[1], 3)), expected
        )


subscripts = st.tuples(st.integers(-1, 2), st.integers(-1, 2), st.integers(0, 24))


@settings(max_examples=60)
@given(
    expressions,
    st.tuples(subscripts, subscripts, subscripts),
    st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(1, 2)),
    st.tuples(st.booleans(), st.integers(0, 40), st.integers(1, 3)),
    st.sampled_from([(0, 200), (0, 0), (0, 1), (3, 0)]),
    st.sampled_from([1, 1, -1, 2]),
)
def test_loops(expression, at, outer, inner, starts, step):
    """Two nested loops with affine subscripts. Their arrays may overlap, and be overrun."""
    lines, value = emit(expression, "i64")
    first, second, target = (f"{i} * %i + {j} * %j + {offset}" for i, j, offset in at)
    is_triangular, end, stride = inner
    lower = "affine_map<(i) -> (i)>(%i)" if is_triangular else "0"
    body = f"""affine.for %i = {outer[0]} to %m step {outer[2]} {{
                 affine.for %j = {lower} to %n step {stride} {{
                   %a = affine.load %x[{first}] : {ROW}
                   %b = affine.load %y[{second}] : {ROW}
                   affine.store %a, %seen[] : memref<i64>
                   affine.store %b, %seen[] : memref<i64>
                   {lines}affine.store {value}, %y[{target}] : {ROW}
                 }}
               }}
               return"""
    source = function(f"%x: {ROW}, %y: {ROW}, %m: index, %n: index, %seen: memref<i64>", "", body)

    def views(memory):
        return [memory[::step][start : start + 90] for start in starts]

    expected = random(600, int)
    x, y = views(expected)
    points = [
        [a * i + b * j + offset for a, b, offset in at]
        for i in range(*outer)
        for j in range(i * is_triangular, end, stride)
    ]
    overruns = any(not 0 <= index < 90 for point in points for index in point)
    for p, q, r in [] if overruns else points:
        y[r] = evaluate(expression, x[p], y[q])
    for f in each_way(source):
        memory = random(600, int)
        if overruns:
            with pytest.raises(IndexError):
                f(*views(memory), outer[1], end, np.zeros((), int))
        else:
            f(*views(memory), outer[1], end, np.zeros((), int))
            np.testing.assert_array_equal(memory, expected)


@settings(max_examples=25)
@given(
    expressions,
    st.tuples(st.sampled_from([1, 2, 3]), st.sampled_from([1, 4, 5, 8])),
    st.tuples(lengths, lengths),
    st.tuples(layouts, layouts),
    st.sampled_from(["scf.forall", "affine.parallel"]),
)
def test_vectors(expression, tile, shape, layout, loop):
    """Tiles of two arrays, one read transposed, in a parallel loop. Edge tiles run off the end."""
    vector = f"vector<{tile[0]}x{tile[1]}xi64>"
    lines, value = emit(expression, vector)
    body = f"""%pad = arith.constant 0 : i64
               {loop} (%i, %j) = (0, 0) to (%m, %n) step ({tile[0]}, {tile[1]}) {{
                 %a = vector.transfer_read %x[%i, %j], %pad : {GRID}, {vector}
                 %b = vector.transfer_read %y[%j, %i], %pad
                   {{permutation_map = affine_map<(i, j) -> (j, i)>}} : {GRID}, {vector}
                 {lines}vector.transfer_write {value}, %out[%i, %j] : {vector}, {GRID}
               }}
               return"""
    source = function(f"%x: {GRID}, %y: {GRID}, %out: {GRID}, %m: index, %n: index", "", body)
    x, y = laid_out(shape, layout[0], 1), laid_out(shape[::-1], layout[1], 2)
    for f in each_way(source):
        out = laid_out(shape, layout[1], 3)
        f(x, y, out, *shape)
        np.testing.assert_array_equal(out, evaluate(expression, x, y.T))
