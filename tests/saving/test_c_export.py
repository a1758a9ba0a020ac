"""C programs on exported objects and libraries."""

import platform
import shutil
import subprocess

import numpy as np
import pytest
from helpers import ROOT, SAVED, function, run_python, tool

from mlirjit._cli.main import main

STRICT = ["-Wall", "-Wextra", "-Werror"]
USES_SAVED_PROGRAM = r"""
#include "k.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
double weight(double x) { return cos(x); }
static float x[130 * 70], w[70 * 150];
int main(void) {
  for (int i = 0; i < 130 * 70; ++i) x[i] = (float)(i % 13 - 6) / 32;
  for (int i = 0; i < 70 * 150; ++i) w[i] = (float)(i % 11 - 5) / 4;
  mlirjit_2d_float32 a = mlirjit_2d_float32_of(x, 130, 70), c;
  mlirjit_2d_float32 b = mlirjit_2d_float32_of(w, 70, 150);
  if (k_layer(&a, &b, &c)) return 1;
  fwrite(c.data + c.offset, sizeof(float), (size_t)(c.sizes[0] * c.sizes[1]), stdout);
  free(c.allocated);
  float one; double value; int64_t count;
  if (k_one(19999, &one) || k_weigh(0, NULL, NULL) || k_weigh(0, &value, &count)) return 2;
  fprintf(stderr, "%g %g %d %d\n", one, value, (int)count, (int)k_calls);
  int status = k_one(20000, &one);
  fprintf(stderr, "%d %s\n", status, k_error());
  b.strides[1] = 2;
  status = k_layer(&a, &b, &c);
  fprintf(stderr, "%d %s\n", status, k_error());
  return 0;
}"""


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_c(code, *inputs, compiler="cc", emulator=(), language="c"):
    command = [tool(compiler), *STRICT, "-I.", "-x", language, "-", "-x", "none", *inputs]
    subprocess.run([*command, "-lm", "-pthread", "-Wl,-rpath,."], input=code, text=True, check=True)
    return subprocess.run([*emulator, "./a.out"], capture_output=True, check=True, timeout=120)


def check_saved_program(done):
    x = ((np.arange(130 * 70) % 13 - 6) / 32).reshape(130, 70)
    w = ((np.arange(70 * 150) % 11 - 5) / 4).reshape(70, 150)
    np.testing.assert_allclose(np.frombuffer(done.stdout, "f4"), np.tanh(x @ w).ravel(), atol=1e-6)
    assert done.stderr.decode().splitlines() == [
        "1 1 2 2",
        "2 program.mlir:23:12: memref.load: index 20000 is out of bounds for axis 0 of size 20000",
        "3 k_layer() argument 1: expected stride 1 on axis 1, got 2",
    ]


def test_a_shared_library_needs_only_libc():
    assert main(["build", str(SAVED / "program.mlir"), "-o", "libk.so"]) == 0
    check_saved_program(run_c(USES_SAVED_PROGRAM, "libk.so"))
    needed = subprocess.check_output([tool("readelf"), "-d", "libk.so"], text=True)
    assert not any(word in needed for word in ("python", "LLVM", "mlirjit", "stdc++"))
    defined = subprocess.check_output([tool("nm"), "-Dj", "--defined-only", "libk.so"], text=True)
    assert defined.split() == ["k_calls", "k_error", "k_layer", "k_one", "k_weigh"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("output", ["k.o", "libk.so"])
def test_aarch64_under_qemu(output):
    compiler = tool("aarch64-linux-gnu-gcc")
    emulator = [tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"]
    assert main(["build", str(SAVED / "program.mlir"), "-t", "aarch64", "-o", output]) == 0
    inputs = [output, "mlirjit_runtime.c"] if output == "k.o" else [output]
    check_saved_program(run_c(USES_SAVED_PROGRAM, *inputs, compiler=compiler, emulator=emulator))


def test_the_example_also_as_cpp():
    shutil.copy(ROOT / "examples" / "moments.mlir", ".")
    assert main(["build", "moments.mlir", "-o", "libmoments.so"]) == 0
    code = (ROOT / "examples" / "moments.c").read_text()
    for compiler, language in [("cc", "c"), ("c++", "c++")]:
        done = run_c(code, "libmoments.so", compiler=compiler, language=language)
        assert done.stdout == b"mean 3, variance 3.5\n"


def test_kinds_of_value_and_two_objects_in_one_program(tmp_path):
    (tmp_path / "a.mlir").write_text("""
    func.func @scalars(%b: i1, %i: i8, %z: complex<f32>, %h: bf16) -> (i1, i8, complex<f32>, bf16) {
      %square = complex.mul %z, %z : complex<f32>
      %twice = arith.addf %h, %h : bf16
      return %b, %i, %square, %twice : i1, i8, complex<f32>, bf16
    }
    func.func @same(%t: tensor<2xi32>, %m: memref<?xi32, strided<[?], offset: ?>>)
        -> (tensor<2xi32>, memref<?xi32, strided<[?], offset: ?>>) {
      %c0 = arith.constant 0 : index
      %seven = arith.constant 7 : i32
      memref.store %seven, %m[%c0] : memref<?xi32, strided<[?], offset: ?>>
      return %t, %m : tensor<2xi32>, memref<?xi32, strided<[?], offset: ?>>
    }
    func.func @twice() -> (memref<2xi32>, memref<2xi32>) {
      %a = memref.alloc() : memref<2xi32>
      return %a, %a : memref<2xi32>, memref<2xi32>
    }
    func.func @wide(%x: i128) -> i128 { return %x : i128 }""")
    (tmp_path / "b.mlir").write_text("""
    func.func private @cbrt(f64) -> f64
    func.func @"scalars.main"(%x: f64) {
      %token, %root = async.execute -> !async.value<f64> {
        %r = func.call @cbrt(%x) : (f64) -> f64
        async.yield %r : f64
      }
      %value = async.await %root : !async.value<f64>
      vector.print %value : f64
      return
    }
    func.func @scalars() { return }""")
    assert main(["build", "a.mlir", "--emit", "object"]) == 0
    assert main(["build", "b.mlir", "-o", "b.o", "--prefix", "other"]) == 0
    code = r"""
    #include "a.h"
    #include "b.h"
    #include <stdio.h>
    #include <stdlib.h>
    int main(void) {
      bool b; int8_t i; float z[2]; uint16_t h;
      if (a_scalars(true, -3, 1, 2, 0x3f80, &b, &i, z, &h)) return 1;
      printf("%d %d %g %g %x\n", b, i, z[0], z[1], h);
      int32_t data[] = {1, 2, 3};
      mlirjit_1d_int32 t = mlirjit_1d_int32_of(data, 2), m = {NULL, data, 1, {2}, {-1}}, u, n;
      if (a_same(&t, &m, &u, &n)) return 2;
      printf("%d %d %d %d\n", u.data[1], data[1], n.data + n.offset == data + 1, !n.allocated);
      free(u.allocated);
      if (a_twice(NULL, &u) || !u.allocated) return 3;
      free(u.allocated);
      t.sizes[0] = 3;
      if (a_same(&t, &m, &u, &n)) puts(a_error());
      return other_scalars_main(27) + other_scalars();
    }"""
    done = run_c(code, "-fsanitize=undefined", "a.o", "b.o", "mlirjit_runtime.c")
    assert done.stdout.decode().splitlines() == [
        "1 -3 -3 4 4000",
        "2 7 1 1",
        "a_same() argument 0: axis 0 cannot have size 3",
        "3",
    ]
    assert "@wide: (i128) -> i128 has a type that C cannot pass" in (tmp_path / "a.h").read_text()


def test_ctypes_can_call_the_library(tmp_path):
    (tmp_path / "k.mlir").write_text(function("%x: i32", "i32", "return %x : i32"))
    assert main(["build", "k.mlir", "--emit", "shared"]) == 0
    script = """
        import ctypes
        result = ctypes.c_int32()
        print(ctypes.CDLL("./k.so").k_f(5, ctypes.byref(result)), result.value)"""
    assert run_python(script) == "0 5\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "k.o", "-t", "portable"], "cannot use target 'portable'"),
        (["-o", "k.o", "-t", "x86-64,aarch64"], "for one target"),
        (["-o", "k.so", "--cc", "no-such-cc"], "no-such-cc was not found"),
        (["-o", "k.so", "--cc", "false"], "failed"),
        (["-o", "k.mjx", "-t", "host,mips"], "there are: host"),
        (["--emit", "object", "-o", "k.h"], "the header would replace k.h"),
        (["-o", "k.mlir"], "is the input"),
    ],
)
def test_a_failure_leaves_no_file(tmp_path, capsys, flags, message):
    (tmp_path / "k.mlir").write_text(function("", "", "return"))
    assert main(["build", "k.mlir", *flags]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["k.mlir"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("output", ["k.o", "libk.so"])
def test_an_older_cpu_gets_a_status(output):
    arguments = ["build", str(SAVED / "program.mlir"), "-t", "x86-64-v3", "-o", output]
    assert main(arguments) == 0
    code = r"""
    #include "k.h"
    #include <stdio.h>
    double weight(double x) { return x; }
    int main(void) {
      float one;
      int status = k_one(0, &one);
      printf("%d %s", status, status ? k_error() : "");
      return 0;
    }"""
    inputs = [output, "mlirjit_runtime.c"] if output == "k.o" else [output]
    older, newer = ([tool("qemu-x86_64"), "-cpu", cpu] for cpu in ("Nehalem", "Haswell"))
    assert run_c(code, *inputs, emulator=older).stdout.startswith(b"13 k_one() was built for a CPU")
    assert run_c(code, *inputs, emulator=newer).stdout == b"0 "
