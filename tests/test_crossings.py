"""Features that were built apart work together."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from helpers import tool

import mlirjit as mj

ON_A_WORKER = """
import sys
import jax, jax.numpy as jnp, numba, numpy as np
import mlirjit as mj
from dask.distributed import Client, LocalCluster

jax.config.update("jax_enable_x64", True)


def features(x):
    return jnp.tanh(jnp.cumsum(x))


imported = mj.compile(jax.jit(features).lower(np.ones(3))).main
squares = mj.compile('''
func.func @squares(%x: tensor<?xf64>) -> tensor<?xf64> {
  %y = arith.mulf %x, %x : tensor<?xf64>
  return %y : tensor<?xf64>
}''').squares


@numba.njit
def energy(x, a):
    return squares(np.linalg.solve(a + np.outer(x, x), imported(x))).sum()


def in_jax(x, a):
    return (jnp.linalg.solve(a + jnp.outer(x, x), features(x)) ** 2).sum()


def from_file(path, *arguments):
    return mj.load(path).slopes(*arguments)


if __name__ == "__main__":
    given = np.random.default_rng(0).normal(size=(20, 3)), np.diag([1.0, 2.0, 3.0])
    expected = jax.vmap(jax.grad(in_jax), (0, None))(*given)
    slopes, path = mj.vmap(mj.grad(energy), (0, None)), sys.argv[1]
    mj.build({"slopes": slopes.specialize(*given)}, targets=["x86-64", "portable"]).save(path)
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        with Client(cluster) as client:
            calls = [(from_file, path), (mj.load(path).slopes,), (slopes,)]
            for result in client.gather([client.submit(*call, *given) for call in calls]):
                print(np.allclose(result, expected, rtol=1e-10, atol=0))
"""


def test_batched_gradients_of_numba_jax_and_mlir_on_a_dask_worker(tmp_path):
    (tmp_path / "composed.py").write_text(ON_A_WORKER)
    command = [sys.executable, tmp_path / "composed.py", tmp_path / "slopes.mjx"]
    assert subprocess.check_output(command, text=True).split() == ["True"] * 3


SPMV = """
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed),
                               posWidth = 32, crdWidth = 32}>
func.func @spmv(%a: tensor<?x?xf64, #csr>, %x: tensor<?xf64>, %y: tensor<?xf64>) -> tensor<?xf64> {
  %r = linalg.matvec ins(%a, %x : tensor<?x?xf64, #csr>, tensor<?xf64>)
                     outs(%y : tensor<?xf64>) -> tensor<?xf64>
  return %r : tensor<?xf64>
}"""


def test_a_sparse_product_in_a_jitted_loop():
    spmv = mj.compile(SPMV).spmv

    @mj.jit
    def power_iteration(a, x):
        for _ in range(10):
            x = spmv(a, x, np.zeros_like(x))
            x /= np.linalg.norm(x)
        return x

    a = scipy.sparse.random_array((50, 50), density=0.2, format="csr", rng=0)
    expected = np.linalg.matrix_power(a.toarray(), 10) @ np.ones(50)
    np.testing.assert_allclose(power_iteration(a, np.ones(50)), expected / np.linalg.norm(expected))


CALLER = r"""
#include "model.h"
#include <stdio.h>

int main(void) {
  static float x[3 * 256];
  for (int i = 0; i < 3 * 256; ++i)
    x[i] = i % 7 - 3;
  mlirjit_2d_float32 input = mlirjit_2d_float32_of(x, 3, 256), output;
  if (model_main(&input, &output))
    return puts(model_error());
  for (int i = 0; i < output.sizes[0] * output.sizes[1]; ++i)
    printf("%.9g\n", output.data[output.offset + i]);
}
"""


def test_a_pytorch_model_called_from_c(tmp_path):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layers = torch.nn.Linear(256, 128), torch.nn.LayerNorm(128), torch.nn.GELU()
    model = torch.nn.Sequential(*layers, torch.nn.Linear(128, 4)).eval()
    x = (torch.arange(3 * 256) % 7 - 3.0).view(3, 256)
    exported = torch.export.export(model, (x,), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    torch.export.save(exported, tmp_path / "model.pt2")
    (tmp_path / "main.c").write_text(CALLER)
    for command in (
        [tool("mlirjit"), "build", "model.pt2", "-o", "libmodel.so"],
        [tool("cc"), "main.c", "-L.", "-lmodel", "-Wl,-rpath,$ORIGIN"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "a.out", env={}).split()
    np.testing.assert_allclose(np.float32(printed), model(x).detach().ravel(), atol=1e-5)
