"""What the checks cost on loops written by hand in the affine dialect."""

import statistics

import numpy as np
import pytest

import mlirjit as mj

V, M = "memref<?xf64>", "memref<?x?xf64>"


def load(name, array, index):
    return f"%{name} = affine.load %{array}[{index}] : {M if array.isupper() else V}\n"


def store(name, array, index):
    return f"affine.store %{name}, %{array}[{index}] : {M if array.isupper() else V}\n"


def loops(body, **ranges):
    for name, (start, end) in reversed(ranges.items()):
        body = f"affine.for %{name} = {start} to {end} {{\n{body}}}\n"
    return body


def multiply_add(target, first, second):
    """`target += first * second`, where each is an array and an index."""
    reads = load("t", *target) + load("a", *first) + load("b", *second)
    return (
        reads + "%p = arith.mulf %a, %b : f64\n%s = arith.addf %t, %p : f64\n" + store("s", *target)
    )


def average(target, *sources):
    text = "".join(load(f"v{i}", *source) for i, source in enumerate(sources))
    text += f"%k = arith.constant {1 / len(sources)} : f64\n%s0 = arith.mulf %v0, %k : f64\n"
    for i in range(1, len(sources)):
        text += f"%p{i} = arith.mulf %v{i}, %k : f64\n%s{i} = arith.addf %s{i - 1}, %p{i} : f64\n"
    return text + store(f"s{len(sources) - 1}", *target)


ALL, INNER = (0, "%n"), (1, "affine_map<()[n] -> (n - 1)>()[%n]")
BELOW = (0, "affine_map<(i) -> (i)>(%i)")
CROSS = [("A", index) for index in ("%i - 1, %j", "%i + 1, %j", "%i, %j - 1", "%i, %j + 1")]

# Each kernel, its n, and NumPy's value for what it writes: C if it is a matrix, else z.
KERNELS = {
    "triad": (
        loops(multiply_add(("z", "%i"), ("x", "%i"), ("y", "%i")), i=ALL),
        1000,
        lambda A, B, x, y: x * y,
    ),
    "matvec": (
        loops(multiply_add(("z", "%i"), ("A", "%i, %j"), ("x", "%j")), i=ALL, j=ALL),
        300,
        lambda A, B, x, y: A @ x,
    ),
    "triangular": (
        loops(multiply_add(("z", "%j"), ("A", "%i, %j"), ("x", "%i")), i=ALL, j=BELOW),
        300,
        lambda A, B, x, y: x @ np.tril(A, -1),
    ),
    "matmul": (
        loops(multiply_add(("C", "%i, %j"), ("A", "%i, %k"), ("B", "%k, %j")), i=ALL, k=ALL, j=ALL),
        120,
        lambda A, B, x, y: A @ B,
    ),
    "gram": (
        loops(multiply_add(("C", "%i, %j"), ("A", "%i, %k"), ("A", "%j, %k")), i=ALL, j=ALL, k=ALL),
        100,
        lambda A, B, x, y: A @ A.T,
    ),
    "transpose": (
        loops(average(("C", "%i, %j"), ("A", "%j, %i")), i=ALL, j=ALL),
        300,
        lambda A, B, x, y: A.T,
    ),
    "jacobi": (
        loops(average(("C", "%i, %j"), *CROSS), i=INNER, j=INNER),
        200,
        lambda A, B, x, y: np.pad(A[:-2, 1:-1] + A[2:, 1:-1] + A[1:-1, :-2] + A[1:-1, 2:], 1) / 4,
    ),
    "smooth": (
        loops(average(("z", "%i"), ("x", "%i - 1"), ("x", "%i + 1")), i=INNER),
        1000,
        lambda A, B, x, y: np.pad(x[:-2] + x[2:], 1) / 2,
    ),
}
speedups = {}


@pytest.mark.parametrize("kernel", KERNELS)
def test_checks(race, kernel):
    body, n, oracle = KERNELS[kernel]
    source = f"""func.func @f(%n: index, %A: {M}, %B: {M}, %C: {M}, %x: {V}, %y: {V}, %z: {V}) {{
                   {body} return
                 }}"""
    generator = np.random.default_rng(0)
    (A, B, C), (x, y, z) = generator.random((3, n, n)), generator.random((3, n))
    functions = {"checked": mj.compile(source).f, "unchecked": mj.compile(source, checks=False).f}
    expected = oracle(A, B, x, y)
    for function in functions.values():
        C[:] = z[:] = 0
        function(n, A, B, C, x, y, z)
        np.testing.assert_allclose(C if expected.ndim == 2 else z, expected)
    names = {**functions, "arguments": (n, A, B, C, x, y, z)}
    race.run({name: f"{name}(*arguments)" for name in functions}, names, rounds=60, seconds=0.005)
    speedups[kernel] = race.speedup("unchecked")


def test_summary(results):
    if not speedups:
        pytest.skip("it sums up the kernels")
    mean, most = (100 / f(speedups.values()) - 100 for f in (statistics.geometric_mean, min))
    assert mean <= most
    what = (
        f"Cost of the checks on {len(speedups)} affine loops: geometric mean (worst: {most:.0f}%)"
    )
    results.target(what, mean, at_most=5, unit="%")
