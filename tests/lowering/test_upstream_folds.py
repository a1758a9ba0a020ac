"""Programs that MLIR 22 folds or lowers wrongly.

Each one in `upstream/` starts with a title, and a call with its right result.
"""

import math
import pathlib
import re

import numpy as np
import pytest

import mlirjit as mj

# A function on tensors makes the whole module go through upstream's canonicalisations.
NEIGHBOUR = """
func.func @neighbour(%x: tensor<3xf64>) -> tensor<3xf64> {
  %r = arith.mulf %x, %x : tensor<3xf64>
  return %r : tensor<3xf64>
}"""
PROGRAMS = [
    pytest.param(text, id=f"{file.stem}: {text.split('//')[1].strip()}")
    for file in sorted((pathlib.Path(__file__).parent / "upstream").glob("*.mlir"))
    for text in file.read_text().split("// -----")
]


def values(text):
    return eval(f"[{text}]", {"nan": math.nan, "inf": math.inf})


def as_argument(value, spec):
    if spec.is_array or spec.kind == "sparse":
        return np.array(value).astype(spec.element.numpy_dtype())
    return bool(value) if spec.text == "i1" else value


@pytest.mark.parametrize("text", PROGRAMS)
@pytest.mark.parametrize(
    ("level", "neighbour"), [(0, ""), (3, ""), (3, NEIGHBOUR)], ids=[0, 3, "+"]
)
def test_the_result_is_right(text, level, neighbour):
    given, wanted = map(values, re.search(r"// f\((.*)\) == (.*)", text).groups())
    f = mj.compile(text + neighbour, opt_level=level).f
    got = f(*map(as_argument, given, f._spec.arguments))
    for result, right in zip(got if len(wanted) > 1 else [got], wanted, strict=True):
        result = np.asarray(result)
        assert result.shape == np.shape(right)
        if result.dtype.kind != "f":
            assert result.tolist() == right
            continue
        np.testing.assert_array_equal(np.float32(result), np.float32(right))
        assert (np.signbit(result) == np.signbit(right)).all()
