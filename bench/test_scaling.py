"""Compile time grows in proportion to the size of a program."""

import runpy

import numba
import numpy as np
import pytest

import mlirjit as mj


def arithmetic(count):
    ops = ("addf", "mulf", "subf")
    steps = [f"%v{i + 2} = arith.{ops[i % 3]} %v{i + 1}, %v{i} : f64" for i in range(count)]
    return "\n".join(
        ["func.func @f(%v0: f64, %v1: f64) -> f64 {", *steps, f"return %v{count + 1} : f64 }}"]
    )


def memory(count):
    steps = [
        f"""%i{i} = arith.constant {i} : index
            %x{i} = memref.load %a[%i{i}] : memref<?xf64>
            %y{i} = arith.addf %x{i}, %x{i} : f64
            memref.store %y{i}, %b[%i{i}] : memref<?xf64>"""
        for i in range(count // 4)
    ]
    return "\n".join(["func.func @f(%a: memref<?xf64>, %b: memref<?xf64>) {", *steps, "return }"])


def affine_expression(count):
    divisions = ("floordiv", "mod", "ceildiv")
    terms = " + ".join(f"d{i % 2} {divisions[i % 3]} {i + 2}" for i in range(count // 2))
    return f"""func.func @f(%a: index, %b: index) -> index {{
      %sum = affine.apply affine_map<(d0, d1) -> ({terms})>(%a, %b)
      return %sum : index }}"""


@pytest.mark.parametrize(
    ("make", "size", "what"),
    [
        (arithmetic, 10_000, "10,000 ops of arithmetic"),
        (memory, 10_000, "10,000 ops of memory"),
        (affine_expression, 80, "80 operators of an affine expression"),
        (affine_expression, 200, "200 operators of an affine expression"),
    ],
)
def test_ten_times_the_size(race, results, make, size, what):
    names = {"mj": mj, "small": make(size), "large": make(10 * size)}
    statements = {
        "small": "mj.compile(small, cache=False)",
        "large": "mj.compile(large, cache=False)",
    }
    race.run(statements, names, 2, seconds=0)
    results.row("growth", {"Compiling": what, **race.growth("large")})
    results.target(
        f"Compiling ten times {what}: time over that for one", race.speedup("large"), at_most=15
    )


def tuple_table(count):
    return f"TABLE = tuple(i * i % 1009 for i in range({count}))\ndef f(k): return TABLE[k]"


def guard_clauses(count):
    clauses = [f"    if k == {i}: return {i * i % 1009}" for i in range(count)]
    return "\n".join(["def f(k):", *clauses, "    return -1"])


def nested_sums(depth):
    lines = ["def f(k):"]
    for level in range(1, depth + 1):
        lines += [f"{'  ' * level}s{level} = 0", f"{'  ' * level}for i{level} in range(k):"]
    lines.append(f"{'  ' * (depth + 1)}s{depth + 1} = i{depth} * 0.5")
    lines += [f"{'  ' * (level + 1)}s{level} += s{level + 1}" for level in range(depth, 0, -1)]
    return "\n".join([*lines, "  return s1"])


@pytest.mark.parametrize(
    ("make", "size", "what"),
    [
        (tuple_table, 2560, "2,560 entries of a tuple"),
        (guard_clauses, 50, "50 early returns"),
        # Python itself takes no more than 20 levels.
        (nested_sums, 2, "2 nested loops, each with a sum"),
    ],
)
def test_ten_times_the_python(race, results, tmp_path, make, size, what):
    names = {"mj": mj}
    for name, count in {"small": size, "large": 10 * size}.items():
        (path := tmp_path / f"{name}.py").write_text(make(count))
        names[name] = runpy.run_path(path)["f"]
        assert mj.jit(names[name], cache=False)(1) == names[name](1)
    race.run({name: f"mj.jit({name}, cache=False)(1)" for name in ("small", "large")}, names, 3, 0)
    results.row("growth", {"Compiling": what, **race.growth("large")})
    results.target(
        f"Compiling ten times {what}: time over that for one", race.speedup("large"), at_most=15
    )


def test_a_tree_of_calls(race, results, tmp_path):
    """Nine one-line helpers, each of which calls the next three times."""
    lines = ["@helper", "def f0(x): return x * 0.5 + 1.0"]
    for i in range(1, 9):
        lines += ["@helper", f"def f{i}(x): return f{i - 1}(x) + f{i - 1}(-x) * f{i - 1}(x / 3)"]
    (path := tmp_path / "helpers.py").write_text("\n".join(lines))

    def load(helper=lambda function: function):
        return runpy.run_path(path, {"helper": helper})["f8"]

    assert np.isclose(mj.jit(load())(0.25), load(numba.njit)(0.25))
    statements = {
        "mlirjit": "mj.jit(load(), cache=False)(0.25)",
        "Numba": "load(numba.njit)(0.25)",
        "hit": "mj.jit(load())(0.25)",
    }
    race.run(statements, {"mj": mj, "numba": numba, "load": load}, 5, seconds=0)
    what = "Nine helpers that each call the next three times"
    results.target(f"{what}: compile speed over Numba", race.speedup("Numba"), at_least=1)
    share = race.speedup("hit") / race.speedup("Numba")
    results.target(f"{what}: a cache hit over Numba's compile time", share, at_most=0.2)
