"""Whole processes: mlirjit-runner beside `mlir-opt | mlir-runner` on the same programs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

LLVM = Path(os.environ.get("LLVM_PREFIX", "/usr/lib/llvm-22"))
PASSES = """--one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops
    --convert-vector-to-scf --expand-strided-metadata --lower-affine --convert-scf-to-cf
    --convert-to-llvm --reconcile-unrealized-casts"""

SCALAR = """func.func @main() {
  %a = arith.constant 6 : i32
  %b = arith.muli %a, %a : i32
  vector.print %b : i32
  return
}"""

PRINTS = """func.func private @printMemrefF32(tensor<*xf32>)
func.func @main() {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>)
       outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
  %u = tensor.cast %b : tensor<2x2xf32> to tensor<*xf32>
  call @printMemrefF32(%u) : (tensor<*xf32>) -> ()
  return
}"""

MATMUL = """!square = tensor<400x400xf32>
func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : !square
  %a = linalg.fill ins(%one : f32) outs(%empty : !square) -> !square
  %b = linalg.matmul ins(%a, %a : !square, !square) outs(%a : !square) -> !square
  %v = tensor.extract %b[%c0, %c0] : !square
  vector.print %v : f32
  return
}"""

PROGRAMS = {
    "a scalar": (SCALAR, "-O0"),
    "printing": (PRINTS, "-O0"),
    "a 400x400 matmul": (MATMUL, "-O3"),
}


def shell(command):
    return subprocess.check_output(command, shell=True, text=True).rpartition("data =")[2]


@pytest.mark.skipif(not (LLVM / "bin/mlir-runner").exists(), reason="needs mlir-runner")
@pytest.mark.parametrize("program", PROGRAMS)
def test_runner(race, tmp_path, program):
    text, level = PROGRAMS[program]
    path = tmp_path / "program.mlir"
    path.write_text(text)
    flags = f"{level} -entry-point-result=void"
    libraries = ",".join(f"{LLVM}/lib/libmlir_{n}.so" for n in ("runner_utils", "c_runner_utils"))
    # pip compiles an installed package's modules, so ours get the same start in a checkout.
    cached = f"PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX={tmp_path}"
    ours = f"{cached} {Path(sys.executable).parent}/mlirjit-runner {flags} {path}"
    theirs = (
        f"{LLVM}/bin/mlir-opt {' '.join(PASSES.split())} {path} | "
        f"TMPDIR={tmp_path} {LLVM}/bin/mlir-runner {flags} -shared-libs={libraries}"
    )
    assert shell(ours) == shell(theirs)
    race.run({"mlirjit": f"shell({ours!r})", "upstream": f"shell({theirs!r})"}, globals(), 20)
    race.report("fixed", f"`mlirjit-runner`, whole process, {program}", "upstream", target=1)
