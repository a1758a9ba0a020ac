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
