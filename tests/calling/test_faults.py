"""A fault at run time is an exception of the fitting kind, at the right line."""
# ruff: noqa: E501  # each faulting program is one line, so that its number is known

import pickle
import threading

import numpy as np
import pytest
from helpers import axpy, function, run_python

import mlirjit as mj

M, T = "memref<?xi64>", "tensor<?xi64>"
ARGUMENTS = f"%m: {M}, %t: {T}, %n: index, %k: i64"
VIEW = "memref<?xi64, strided<[1], offset: ?>>"
# So that what a body computes is needed.
KEEP = f"memref.store %v, %m[%c0] : {M}"
FIRST = f"%v = tensor.extract %u[%c0] : {T}\n{KEEP}"
USE = f"%v = memref.atomic_rmw addi %k, %a[%c0] : (i64, {M}) -> i64"
LANES = (
    "%mask = vector.create_mask %n : vector<8xi1>; %w = vector.broadcast %k : i64 to vector<8xi64>;"
)

# Line 4 faults; an n that works; an n that does not; what that raises. Both arrays have 4 elements.
FAULTS = {
    "load": (f"%v = memref.load %m[%n] : {M}\n{KEEP}", 3, 4, IndexError),
    "negative": (f"memref.store %k, %m[%n] : {M}", 0, -1, IndexError),
    "affine": (f"affine.for %i = 0 to %n {{ affine.store %k, %m[%i * 2 + 1] : {M} }}", 2, 3, IndexError),
    "downwards": (f"affine.for %i = 0 to %n {{ affine.store %k, %m[3 - %i] : {M} }}", 4, 5, IndexError),
    "modulo": (f"affine.for %i = 0 to %n {{ affine.store %k, %m[%i mod 5] : {M} }}", 4, 6, IndexError),
    "atomic": (f"%v = memref.atomic_rmw addi %k, %m[%n] : (i64, {M}) -> i64", 3, 2**40, IndexError),
    "extract": (f"%v = tensor.extract %t[%n] : {T}\n{KEEP}", 3, 4, IndexError),
    "splat": (f"%u = tensor.splat %k : tensor<2xi64>; %v = tensor.extract %u[%n] : tensor<2xi64>\n{KEEP}", 1, 2, IndexError),
    "insert": (f"%u = tensor.insert %k into %t[%n] : {T}\n{FIRST}", 3, 4, IndexError),
    "slice": (f"%u = tensor.extract_slice %t[1] [%n] [1] : {T} to {T}\n{FIRST}", 3, 4, IndexError),
    "subview": (f"%s = memref.subview %m[%n] [%c1] [1] : {M} to {VIEW}", 3, 4, IndexError),
    "reinterpret": (f"%s = memref.reinterpret_cast %m to offset: [%n], sizes: [%c1], strides: [1] : {M} to {VIEW}", 3, 4, IndexError),
    "vector": (f"%w = vector.broadcast %k : i64 to vector<2xi64>; vector.store %w, %m[%n] : {M}, vector<2xi64>", 2, 3, IndexError),
    "masked": (f"{LANES} vector.maskedstore %m[%c0], %mask, %w : {M}, vector<8xi1>, vector<8xi64>", 4, 5, IndexError),
    "compress": (f"{LANES} vector.compressstore %m[%c0], %mask, %w : {M}, vector<8xi1>, vector<8xi64>", 4, 5, IndexError),
    "transfer": (f"{LANES} vector.transfer_write %w, %m[%n] : vector<8xi64>, {M}", 9, -1, IndexError),
    "lane": (f"%w = vector.load %m[%c0] : {M}, vector<4xi64>; %v = vector.extract %w[%n] : i64 from vector<4xi64>\n{KEEP}", 3, 4, IndexError),
    "linalg": (f"%a = memref.alloc(%n) : {M}; linalg.copy ins(%m : {M}) outs(%a : {M})", 4, 5, ValueError),
    "elementwise": (f"%s = tensor.splat %k[%n] : {T}; %u = arith.addi %t, %s : {T}\n{FIRST}", 4, 3, ValueError),
    "convolution": (f"%a = memref.alloc(%n) : {M}; linalg.conv_1d ins(%a, %m : {M}, {M}) outs(%m : {M})", 7, 6, ValueError),
    "copy": (f"%a = memref.alloc(%n) : {M}; memref.copy %m, %a : {M} to {M}", 4, 3, ValueError),
    "cast": (f"%a = tensor.empty(%n) : {T}; %b = tensor.cast %a : {T} to tensor<4xi64>", 4, 3, ValueError),
    "expand": (f"%e = tensor.expand_shape %t [[0, 1]] output_shape [%n, 2] : {T} into tensor<?x2xi64>", 2, 3, ValueError),
    "step": (f"scf.for %i = %c0 to %c1 step %n {{ memref.store %k, %m[%i] : {M} }}", 1, 0, ValueError),
    "size": (f"%a = memref.alloc(%n) : {M}", 0, -1, ValueError),
    "memory": (f"%a = memref.alloc(%n) : {M}\n{USE}", 9, 2**50, MemoryError),
    "wrapping size": (f"%a = memref.alloca(%n) : {M}\n{USE}", 9, 2**61, MemoryError),
    "raw alloca": ("%size = arith.index_cast %n : index to i64; %p = llvm.alloca %size x i64 : (i64) -> !llvm.ptr; llvm.store volatile %k, %p : i64, !llvm.ptr", 9, 2**34, MemoryError),
    "division": ("%q = arith.divui %c1, %n : index; memref.store %k, %m[%q] : memref<?xi64>", 1, 0, ZeroDivisionError),
    "rounded": ("%q = index.floordivs %c1, %n; memref.store %k, %m[%q] : memref<?xi64>", 1, 0, ZeroDivisionError),
    "overflow": (f"%d = arith.index_cast %n : index to i64; %v = arith.divsi %k, %d : i64\n{KEEP}", 1, -1, OverflowError),
    "assert": ('%ok = arith.cmpi eq, %n, %c1 : index; cf.assert %ok, "n is not {0}"', 1, 2, AssertionError),
}  # fmt: skip
TO_LLVM = """one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,
    expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-to-llvm"""


def check_fault(name, **options):
    body, good, bad, kind = FAULTS[name]
    f = mj.compile(function(ARGUMENTS, "", body.replace(";", " ") + "\nreturn"), **options).f
    for _ in range(2):
        with pytest.raises(kind) as caught:
            f(np.zeros(4, int), np.zeros(4, int), bad, -(2**63))
        assert isinstance(caught.value, mj.KernelError)
        assert caught.value.line == 4
        f(np.zeros(4, int), np.zeros(4, int), good, -(2**63))
    return caught.value


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("name", FAULTS)
def test_fault(name, opt_level):
    check_fault(name, opt_level=opt_level)


@pytest.mark.parametrize("name", ["load", "affine", "linalg", "memory", "division", "assert"])
def test_fault_under_a_pipeline_that_lowers_it_all(name):
    check_fault(name, pipeline=TO_LLVM)


def test_message():
    error = pickle.loads(pickle.dumps(check_fault("load")))
    assert str(error).splitlines() == [
        "<string>:4:6: memref.load: index 4 is out of bounds for axis 0 of size 4",
        "  %v = memref.load %m[%n] : memref<?xi64>",
        "       ^",
    ]


def test_without_checks_only_asserts_remain():
    assert check_fault("assert", checks=False).message == "n is not {0}"
    assert "mlirjit_fault" not in mj.compile(axpy(), checks=False).ir("llvm")


def test_checks_leave_a_loop_free_to_vectorise():
    assert " x double>" in mj.compile(axpy()).ir("llvm")


def test_an_access_that_does_not_run_does_not_fault():
    body = f"""%size = memref.dim %m, %c0 : {M}
               scf.for %i = %c0 to %n step %c1 {{
                 %inside = arith.cmpi slt, %i, %size : index
                 scf.if %inside {{ memref.store %k, %m[%i] : {M} }}
                 scf.for %j = %i to %size step %c1 {{ memref.store %k, %m[%i] : {M} }}
               }}
               return"""
    m = np.zeros(4, int)
    mj.compile(function(ARGUMENTS, "", body)).f(m, m, 100, 7)
    assert m.tolist() == [7] * 4


def test_a_store_to_a_constant():
    source = f"""memref.global constant @k : memref<2xi64> = dense<[1, 2]>
    func.func private @set(%m: {M}, %v: i64) {{
      %c0 = arith.constant 0 : index
      {KEEP}
      return
    }}""" + function(
        f"%own: {M}, %c: i1, %k: i64",
        "",
        f"""%g = memref.get_global @k : memref<2xi64>
            %constant = memref.cast %g : memref<2xi64> to {M}
            %m = arith.select %c, %constant, %own : {M}
            call @set(%m, %k) : ({M}, i64) -> ()
            return""",
    )
    f, own = mj.compile(source).f, np.zeros(1, int)
    with pytest.raises(ValueError, match=r":4:7: memref\.store: @k is constant"):
        f(own, True, 5)
    f(own, False, 5)
    assert own == 5


GATHER = function(
    f"%m: {M}, %at: memref<?xindex>",
    "",
    f"""%n = memref.dim %at, %c0 : memref<?xindex>
        %outer = memref.alloc(%n) : {M}
        scf.forall (%i) in (%n) {{
          %j = memref.load %at[%i] : memref<?xindex>
          %inner = memref.alloc(%n) : {M}
          %v = memref.load %m[%j] : {M}
          memref.store %v, %inner[%i] : {M}
          memref.store %v, %outer[%i] : {M}
        }}
        memref.copy %outer, %m : {M} to {M}
        return""",
)


@pytest.mark.parametrize("count", [1, 4])
def test_a_fault_on_any_thread(threads, count):
    threads(count)
    f, m = mj.compile(GATHER).f, np.arange(3000)
    for bad in (0, 1500, 2999):
        at = np.arange(3000)
        at[bad] = -bad - 1
        with pytest.raises(IndexError, match=rf":9:.*index {-bad - 1} "):
            f(m, at)
    f(m, np.arange(3000)[::-1].copy())
    assert m[0] == 2999


def test_memory_stays_flat_over_many_faults():
    body = f"""%a = memref.alloc(%n) : {M}
               linalg.fill ins(%k : i64) outs(%a : {M})
               %v = memref.load %a[%n] : {M}
               {KEEP}
               return"""
    script = f"""
        import contextlib, numpy as np, mlirjit as mj
        from helpers import resident_megabytes
        f, m = mj.compile({function(ARGUMENTS, "", body)!r}).f, np.zeros(1, int)
        before = resident_megabytes()
        for _ in range(1000):
            with contextlib.suppress(IndexError):
                f(m, m, 131072, 1)
        print(resident_megabytes() - before)"""
    assert float(run_python(script)) < 20


SUM_DOWN = function(
    "%n: index",
    "index",
    """%done = arith.cmpi eq, %n, %c0 : index
       cf.cond_br %done, ^end(%c0 : index), ^again
     ^again:
       %less = arith.subi %n, %c1 : index
       %rest = call @f(%less) : (index) -> index
       %sum = arith.addi %rest, %n : index
       cf.br ^end(%sum : index)
     ^end(%r: index):
       return %r : index""",
)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_runaway_recursion_on_large_and_small_stacks(opt_level):
    f, outcomes = mj.compile(SUM_DOWN, opt_level=opt_level).f, []

    def attempt():
        try:
            f(-1)
        except RecursionError as error:
            outcomes.append((error.line, f(100)))

    attempt()
    before = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=attempt)
        thread.start()
    finally:
        threading.stack_size(before)
    thread.join()
    assert outcomes == [(8, 5050)] * 2


@pytest.mark.parametrize(
    "body",
    [
        f"""%a = memref.alloca() : memref<4000000xi64>
            linalg.fill ins(%k : i64) outs(%a : memref<4000000xi64>)
            %v = memref.load %a[%n] : memref<4000000xi64>
            {KEEP}""",
        f"""%one = llvm.mlir.constant(1 : i64) : i64
            %p = llvm.alloca %one x !llvm.array<4000000 x i64> : (i64) -> !llvm.ptr
            llvm.store volatile %k, %p : i64, !llvm.ptr
            %v = llvm.load volatile %p : !llvm.ptr -> i64
            {KEEP}""",
        f"""scf.for %i = %c0 to %n step %c1 {{
              %a = memref.alloca() : memref<4x4xi64>
              %w = vector.broadcast %k : i64 to vector<4x4xi64>
              vector.transfer_write %w, %a[%c0, %c0] : vector<4x4xi64>, memref<4x4xi64>
              %u = memref.cast %a : memref<4x4xi64> to memref<*xi64>
              %b = memref.cast %u : memref<*xi64> to memref<4x4xi64>
              %v = memref.load %b[%c1, %c1] : memref<4x4xi64>
              {KEEP}
            }}""",
    ],
    ids=["memref", "llvm", "loop"],
)
def test_more_than_the_stack_holds(body):
    m = np.zeros(1, int)
    mj.compile(function(ARGUMENTS, "", body + "\nreturn"), opt_level=0).f(m, m, 1_000_000, 7)
    assert m == 7


def test_runaway_recursion_through_a_parallel_loop():
    body = "scf.forall (%i) in (%n) { func.call @f(%n) : (index) -> () }\nreturn"
    with pytest.raises(RecursionError):
        mj.compile(function("%n: index", "", body)).f(2)


def test_an_assert_in_a_task_that_nobody_awaits():
    body = '%t = async.execute { cf.assert %ok, "in the task"\nasync.yield }\nreturn'
    with pytest.raises(AssertionError, match=r":4:.*in the task"):
        mj.compile(function("%ok: i1", "", body)).f(False)


def test_a_trap():
    with pytest.raises(AssertionError, match="trapped"):
        mj.compile(function("", "", '"llvm.intr.trap"() : () -> ()\nreturn')).f()


def test_sparse_positions_past_the_values():
    sparse = "tensor<9xi64, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>"
    body = f"""%s = sparse_tensor.assemble (%ends, %at), %values
                 : (tensor<2xindex>, tensor<2xindex>), tensor<2xi64> to {sparse}
               return %s : {sparse}"""
    arguments = "%ends: tensor<2xindex>, %at: tensor<2xindex>, %values: tensor<2xi64>"
    f, pair = mj.compile(function(arguments, sparse, body)).f, np.array([1, 7])
    assert f(np.array([0, 2]), pair, pair).tolist() == [0, 1, 0, 0, 0, 0, 0, 7, 0]
    with pytest.raises(IndexError):
        f(np.array([0, 10**7]), pair, pair)


def test_memory_stays_flat_over_faults_in_async_tasks():
    body = """%token, %value = async.execute -> !async.value<i64> {
                %seven = arith.constant 7 : i64
                %quotient = arith.divsi %seven, %d : i64
                async.yield %quotient : i64
              }
              %later = async.execute [%token] {
                async.yield
              }
              async.await %later : !async.token
              %r = async.await %value : !async.value<i64>
              return %r : i64"""
    script = f"""
        import contextlib, mlirjit as mj
        from helpers import resident_megabytes
        f = mj.compile({function("%d: i64", "i64", body)!r}).f
        for faults in (1000, 40_000):
            before = resident_megabytes()
            for _ in range(faults):
                with contextlib.suppress(ZeroDivisionError):
                    f(0)
        assert f(2) == 3
        print(resident_megabytes() - before)"""
    assert float(run_python(script)) < 2
