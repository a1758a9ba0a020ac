"""Text in the syntax of MLIR 24."""

import inspect
import subprocess
import time

import numpy as np
import pytest
from helpers import function, tool

import mlirjit as mj

VALUES = """%m: memref<8xf32>, %t: tensor<2x4xf32>, %v: vector<4xf32>, %k: vector<4xi1>, %x: f32, \
%n: i32, %p: !llvm.ptr"""
MASKED = "memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>"
TENSOR, VECTOR = "tensor<2x4xf32>", "vector<4xf32>"

# Each has the newer spelling of a part, and then ours, as «newer|ours».
SPELLINGS = [
    "%r = memref.alloc() «alignment = 64|{alignment = 64}» : memref<4xf32>",
    "%r = memref.alloca() «alignment = 8 {my.note}|{alignment = 8, my.note}» : memref<f32>",
    "%r = memref.load %m[%c0] «alignment(4) nontemporal(true)|{alignment = 4, nontemporal = true}»"
    " : memref<8xf32>",
    f"%r = vector.maskedload %m[%c0], %k, %v «alignment = 4|{{alignment = 4}}» : {MASKED}",
    "%r = vector.extract_strided_slice %v «offsets = [1], sizes = [2], strides = [1]|"
    f"{{offsets = [1], sizes = [2], strides = [1]}}» : {VECTOR} to vector<2xf32>",
    f"%r = vector.multi_reduction <add>, %v, %x «fastmath<fast>|» [0] : {VECTOR} to f32",
    "%r = arith.extui %n «nneg|» : i32 to i64",
    f"%r = bufferization.alloc_tensor() copy(%t) «<{{memory_space = 0}}>|{{memory_space = 0}}»"
    f" : {TENSOR}",
    "%r = linalg.elementwise «<exp>|kind=#linalg.elementwise_kind<exp>» "
    f"ins(%t : {TENSOR}) outs(%t : {TENSOR}) -> {TENSOR}",
    "%r = tosa.reduce_max %t «axis(1) nan_mode<IGNORE>|{axis = 1 : i32, nan_mode = IGNORE}» "
    f": ({TENSOR}) -> tensor<2x1xf32>",
    f"%r = tosa.transpose %t «perms([1, 0])|{{perms = array<i32: 1, 0>}}»"
    f" : ({TENSOR}) -> tensor<4x2xf32>",
    "%r = «tosa.const values(dense<1> : tensor<i8>)|"
    '"tosa.const"() {values = dense<1> : tensor<i8>}»'
    " : () -> tensor<i8>",
    "%r = llvm.load %p «<alignment = 4, nontemporal>|{alignment = 4, nontemporal}»"
    " : !llvm.ptr -> f32",
    "%r = llvm.fadd %x, %x «fastmath<nnan, ninf>|"
    "{fastmathFlags = #llvm.fastmath<nnan, ninf>}» : f32",
    "%r = llvm.intr.matrix.transpose %v«, rows = 1, columns = 4|"
    " {rows = 1 : i32, columns = 4 : i32}»"
    f" : {VECTOR} into {VECTOR}",
    "%r = llvm.intr.masked.load«(%p, %k, %v), alignment(4)| %p, %k, %v {alignment = 4 : i32}»"
    f" : (!llvm.ptr, vector<4xi1>, {VECTOR}) -> {VECTOR}",
    '%r = «llvm.intr.vector.reduce.fadd|"llvm.intr.vector.reduce.fadd"»(%x, %v)'
    f" : (f32, {VECTOR}) -> f32",
    '%r = "llvm.fpext"(%x) «<{fastmathFlags = #llvm.fastmath<none>}>|» : (f32) -> f64',
    "%r = arith.negf %x {my.unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = "
    'DW_LANG_C, file = <"f.c" in "">, «|isOptimized = false, »emissionKind = Full>} : f32',
    '%r = "index.cmp"(%c0, %c1) <{pred = «#index.cmp_predicate<ugt>|#index<cmp_predicate ugt>»}>'
    " : (index, index) -> i1",
]

NEWER = """memref.global "private" constant @g : memref<2xf32> = dense<[1.0, 2.0]> alignment = 64
func.func @f(%scale: f32) -> memref<2xf32> {
  // memref.alloc() alignment = 64 : ( "
  %m = memref.alloc() alignment = 64 : memref<2xf32>
  linalg.fill ins(%scale : f32) outs(%m : memref<2xf32>)
  %ok = arith.cmpf ord, %scale, %scale : f32
  cf.assert %ok, "memref.alloc() alignment = 64 : \\" #gpu.dim<x>"
  return %m : memref<2xf32>
}"""

KERNEL = """module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @reverse(%x: memref<4xf32>) workgroup(%s: memref<4xf32, 3>) kernel {
      %i = gpu.thread_id x
      %v = memref.load %x[%i] : memref<4xf32>
      memref.store %v, %s[%i] : memref<4xf32, 3>
      gpu.barrier
      %last = arith.constant 3 : index
      %j = arith.subi %last, %i : index
      %w = memref.load %s[%j] : memref<4xf32, 3>
      memref.store %w, %x[%i] : memref<4xf32>
      gpu.return
    }
  }
  func.func @f(%x: memref<4xf32>) {
    %one = arith.constant 1 : index
    %n = arith.constant 4 : index
    gpu.launch_func @kernels::@reverse blocks in (%one, %one, %one) threads in (%n, %one, %one)
        args(%x : memref<4xf32>)
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
        threads(%i, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one)
        workgroup(%s: memref<4xf32, 3>) {
      %v = memref.load %x[%i] : memref<4xf32>
      memref.store %v, %s[%i] : memref<4xf32, 3>
      gpu.barrier
      %first = memref.load %s[%bx] : memref<4xf32, 3>
      %sum = arith.addf %v, %first : f32
      memref.store %sum, %x[%i] : memref<4xf32>
      gpu.terminator
    }
    return
  }
}"""


def through_iree(source, *flags):
    return subprocess.check_output([tool("iree-opt"), *flags], input=source.encode())


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_both_spellings_mean_the_same(spelling):
    before, newer, ours, after = spelling.replace("«", "|").replace("»", "|").split("|")
    parsed = [
        mj.compile(function(VALUES, "", f"{before}{part}{after}\nreturn"), opt_level=0).ir("input")
        for part in (newer, ours)
    ]
    assert parsed[0] == parsed[1]


def test_strings_and_comments_stay_text():
    with pytest.raises(mj.KernelError, match=r'alloc\(\) alignment = 64 : " #gpu.dim<x>') as caught:
        mj.compile(NEWER).f(np.nan)
    assert caught.value.line == 7


def test_in_a_list_and_in_an_executable():
    other = "func.func @other() { return }"
    assert mj.compile([other, NEWER]).f(scale=2.0).tolist() == [2, 2]
    assert mj.load(mj.build(NEWER)).f(2.0).tolist() == [2, 2]


def test_an_error_has_its_own_line_and_column():
    line = "%m = memref.alloc() alignment = 64 : memref<2xf32> %y = arith.negf %oops : f32"
    with pytest.raises(mj.CompileError, match="undeclared") as caught:
        mj.compile(f"func.func @f() {{\n{line}\nreturn }}")
    assert (caught.value.line, caught.value.column) == (2, line.index("%oops") + 1)


def test_parameters_keep_their_names_on_one_line():
    module = mj.compile(" ".join(line for line in NEWER.splitlines() if "//" not in line))
    assert next(iter(inspect.signature(module.f).parameters)) == "scale"


@pytest.mark.parametrize(
    "piece", ["memref.alloc() alignment = 64 ", "axis< ", "<axis ", '"a"(%x) <{']
)
def test_the_time_is_linear(piece):
    start = time.process_time()
    with pytest.raises(mj.CompileError):
        mj.compile("tosa.concat " + piece * 50_000)
    assert time.process_time() - start < 5


@pytest.mark.parametrize("form", [[], ["--mlir-print-op-generic"]])
def test_kernels_as_iree_prints_them(form):
    x = np.arange(4, dtype=np.float32)
    mj.compile(through_iree(KERNEL, *form).decode()).f(x)
    assert x.tolist() == [6, 5, 4, 3]


def test_generic_form_may_use_its_last_alias_many_times():
    steps = "".join(
        f"%i{n + 1} = affine.apply affine_map<(i) -> (i + 1)>(%i{n})\n" for n in range(40)
    )
    source = function("%i0: index", "index", f"{steps}return %i40 : index")
    assert mj.compile(through_iree(source, "--mlir-print-op-generic").decode()).f(2) == 42


def test_a_thread_local_global_stays_so_in_generic_form():
    source = "llvm.mlir.global thread_local @count(1 : i32) : i32"
    text = through_iree(source, "--mlir-print-op-generic").decode()
    assert "thread_local" in mj.compile(text).ir("input")


def test_newer_bytecode_is_refused_with_a_remedy():
    bytecode = through_iree(KERNEL, "--emit-bytecode")
    with pytest.raises(mj.CompileError, match=r"bytecode is from MLIR \d+.*`iree-opt FILE`"):
        mj.compile(bytecode)
    mj.compile(subprocess.check_output([tool("iree-opt")], input=bytecode).decode())
