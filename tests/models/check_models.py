"""Runs a folder of exported models, and compares each with its producer's outputs.

The folder's manifest.json lists each model's file, entry, rtol and atol. Beside the file is an
.npz of the same name, with the inputs in0.. and the outputs out0..
"""

import json
import sys
from pathlib import Path

import numpy as np

import mlirjit as mj


def numbered(arrays, prefix):
    return [arrays[f"{prefix}{i}"] for i in range(sum(k.startswith(prefix) for k in arrays))]


def main(folder):
    models = json.loads((folder / "manifest.json").read_text())
    for model in models:
        path = folder / model["file"]
        with np.load(path.with_suffix(".npz")) as arrays:
            inputs, expected = numbered(arrays, "in"), numbered(arrays, "out")
        results = mj.compile(path)[model["entry"]](*inputs)
        for result, wanted in zip(
            results if len(expected) > 1 else [results], expected, strict=True
        ):
            np.testing.assert_allclose(
                result, wanted, model["rtol"], model["atol"], err_msg=path.name, strict=True
            )
    print(f"{len(models)} models agree with their producers")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
