"""Compile time grows in proportion to the size of a function."""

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


@pytest.mark.parametrize("make", [arithmetic, memory])
def test_compile_10k_ops(race, results, make):
    names = {"mj": mj, "small": make(10_000), "large": make(100_000)}
    statements = {
        "10k ops": "mj.compile(small, cache=False)",
        "100k ops": "mj.compile(large, cache=False)",
    }
    race.run(statements, names, 2, seconds=0)
    what = f"10,000 ops of {make.__name__}"
    results.row("growth", {"Compiling": what, **race.growth("100k ops")})
    results.target(
        f"Compiling ten times {what}: time over that for one", race.speedup("100k ops"), at_most=15
    )
