"""Pretrained models from PyTorch, beside the better of ONNX Runtime and PyTorch's eager mode."""

import ctypes
import gc
import os
import re
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from models import MODELS
from results import duration

import mlirjit as mj

SPEEDUPS, COMPILING, MEMORY, LOADING = {}, [], [], []
leaves = torch.utils._pytree.tree_leaves


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measured(make):
    """With the seconds that it takes, and the megabytes that it adds at its peak."""
    # Otherwise memory that was freed earlier would serve, and not be counted.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS"), time.perf_counter()
    return make(), time.perf_counter() - start, megabytes("VmHWM") - before


def with_onnx_runtime(exported, given, path):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(exported, f=path, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options)
    feed = {each.name: x for each, x in zip(session.get_inputs(), given, strict=True)}
    return lambda: session.run(None, feed)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
def test_model(name, race, results, tmp_path):
    torch.manual_seed(0)
    model, arguments, sizes = MODELS[name]()
    exported = torch.export.export(model.eval(), arguments, dynamic_shapes=sizes)
    eager = torch.inference_mode()(lambda: model(*arguments))
    expected, given = leaves(eager()), [x.numpy() for x in leaves(arguments)]
    module, compiling, memory = measured(lambda: mj.compile(exported, cache=False))
    mj.build(module, targets="host").save(tmp_path / "model.mjx")
    module, loading, _ = measured(lambda: mj.load(tmp_path / "model.mjx"))

    is_narrow = expected[0].dtype == torch.bfloat16
    for a, b in zip(leaves(module.main(*given)), expected, strict=True):
        tolerance = (0.03 if is_narrow else 2e-5) * b.abs().max().item()
        np.testing.assert_allclose(a.astype(np.float32), b.float(), atol=tolerance)
    names = {"ours": module.main, "given": given, "eager": eager}
    statements = {"mlirjit": "ours(*given)", "PyTorch": "eager()"}
    # It has no kernels for bf16 on a CPU.
    if not is_narrow:
        names["onnx"] = with_onnx_runtime(exported, given, tmp_path / "model.onnx")
        statements["ONNX Runtime"] = "onnx()"
    race.run(statements, names, rounds=9, seconds=0.05, pause=0.15)

    peer = min(list(statements)[1:], key=race.speedup)
    weights = sum(x.nbytes for x in model.parameters()) / 2**20
    SPEEDUPS[name] = race.speedup(peer)
    COMPILING.append(compiling)
    LOADING.append(loading)
    MEMORY.append(memory / (2 * weights + 300))
    cells = {
        "Weights": f"{weights:.0f} MB",
        "Compiling": f"{duration(compiling)}, {memory:.0f} MB",
        "Loading": duration(loading),
    }
    results.row("models", {"Model": name, **race.cells(peer), **cells})


def test_summary(results):
    if len(SPEEDUPS) < len(MODELS):
        pytest.skip("it sums up the models")
    what = "Pretrained models"
    mean, least = results.sum_up(what, "the better of ONNX Runtime and PyTorch", SPEEDUPS, "tuned")
    results.target(f"{what}: speed over the better peer, geometric mean", mean, at_least=1.15)
    results.target(f"{what}: the least", least, at_least=0.85)
    results.target(f"{what}: most seconds to compile", max(COMPILING), at_most=10)
    results.target(
        f"{what}: most memory, over twice the weights and 300 MB", max(MEMORY), at_most=1
    )
    results.target(f"{what}: most seconds to load", max(LOADING), at_most=0.3)
