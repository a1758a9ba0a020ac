"""Compile a file of MLIR, and call its function on a NumPy array."""

from pathlib import Path

import numpy as np

import mlirjit as mj

module = mj.compile(Path(__file__).with_suffix(".mlir"))
mean, variance = module.moments(np.array([1.0, 2.0, 3.0, 6.0]))
print(f"{module.moments.signature}: mean {mean}, variance {variance}")
