import ctypes
import gc
import subprocess

import numpy as np
import pytest
from helpers import build_hooks_library, build_library, calls, function, run_python, tool

import mlirjit as mj

HOOKS = [
    ("__mlir_runner_init", "__mlir_runner_destroy"),
    ("__mlir_execution_engine_init", "__mlir_execution_engine_destroy"),
]


def test_libraries_load_locally_and_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_library("one.so", "int mine(void) { return 1; }")
    build_library("two.so", "int mine(void) { return 2; }")
    build_library("user.so", "int mine(void); int more(void) { return mine() + 10; }")
    source = calls("mine", [], ["i32"])
    modules = [
        mj.compile(source, shared_libs=order) for order in (["one.so", "two.so"], ["two.so"])
    ]
    assert [module.f() for module in modules] == [1, 2]
    assert mj.compile(source, shared_libs=["one.so"], symbols={"mine": lambda: 3}).f() == 3
    assert mj.compile(calls("more", [], ["i32"]), shared_libs=["two.so", "user.so"]).f() == 12
    assert not hasattr(ctypes.CDLL(None), "mine")


def test_a_library_does_not_lend_what_it_links(tmp_path):
    code = "#include <math.h>\ndouble mine(double x) { return tgamma(x); }"
    library = build_library(tmp_path / "a.so", code, "-lm")
    with pytest.raises(mj.LinkError, match="undefined symbol @gamma"):
        mj.compile(calls("gamma", ["f32"], ["f32"]), shared_libs=[library])


def test_a_c_function_on_descriptors(tmp_path):
    code = """struct Array { double *allocated, *aligned; long offset, size, stride; };
              double _mlir_ciface_last(struct Array *a) { return a->aligned[a->size - 1]; }"""
    library = build_library(tmp_path / "a.so", code)
    declaration = ("last", ["memref<?xf64>"], ["f64"])
    source = calls(*declaration, "attributes {llvm.emit_c_interface}")
    assert mj.compile(source, shared_libs=[library]).f(np.arange(4.0)) == 3
    with pytest.raises(mj.LinkError, match=r"declare it with llvm\.emit_c_interface"):
        mj.compile(calls(*declaration), shared_libs=[library])


def test_a_library_that_cannot_be_loaded(tmp_path):
    with pytest.raises(mj.LinkError, match=r"missing\.so"):
        mj.compile("", shared_libs=[tmp_path / "missing.so"])
    assert (
        mj.compile(calls("rtclock", [], ["f64"]), shared_libs=["/no/libmlir_c_runner_utils.so"]).f()
        > 0
    )


@pytest.mark.parametrize("hooks", HOOKS)
def test_hooks_run_once_for_all_modules(tmp_path, capfd, hooks):
    library = build_hooks_library(tmp_path / "hooks.so", *hooks)
    first = mj.compile(calls("answer", [], ["i32"]), shared_libs=[library]).f
    second = mj.compile(calls("plain", [], ["i32"]), shared_libs=[library]).f
    assert (first(), second()) == (42, 7)
    # LLVM's allocate_buffer, which that library got from us and nothing else may.
    assert not hasattr(ctypes.CDLL(None), "_ZN4llvm15allocate_bufferEmm")
    del first
    gc.collect()
    assert capfd.readouterr().out == "init\n"
    del second
    gc.collect()
    assert capfd.readouterr().out == "destroy\n"

    script = f"import mlirjit; keep = mlirjit.compile('', shared_libs=[{str(library)!r}])"
    assert run_python(script) == "init\ndestroy\n"


def test_an_object_file_links_into_a_c_program(tmp_path):
    t = "tensor<?xf64>"
    body = f"""%t = tensor.splat %x[%n] : {t}
               %u = math.exp %t : {t}
               %m = bufferization.to_buffer %u : {t} to memref<?xf64>
               %r = memref.load %m[%c1] : memref<?xf64>
               return %r : f64"""
    mj.write_object(mj.compile(function("%x: f64, %n: index", "f64", body)), tmp_path / "f.o")
    code = """#include <stdio.h>
              double f(double, long);
              int main(void) { printf("%.6f\\n", f(1, 100000)); fflush(stdout); f(1, 1); }"""
    (tmp_path / "main.c").write_text(code)
    subprocess.run([tool("cc"), "main.c", "f.o", "-lm"], cwd=tmp_path, check=True)
    done = subprocess.run(tmp_path / "a.out", capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("2.718282\n", -6)
    assert "out of bounds" in done.stderr


def test_an_object_file_frees_what_its_loops_and_calls_leave(tmp_path):
    source = """
    !t = tensor<?xf64>
    func.func @grow(%t: !t) -> !t {
      %u = tensor.concat dim(0) %t, %t : (!t, !t) -> !t
      return %u : !t
    }
    func.func private @probe()
    func.func @steps(%n: index, %turns: index) -> !t attributes {llvm.emit_c_interface} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f64
      %start = tensor.splat %one[%n] : !t
      %end = scf.for %i = %c0 to %turns step %c1 iter_args(%t = %start) -> !t {
        %long = func.call @grow(%t) : (!t) -> !t
        %moved = tensor.extract_slice %long[1] [%n] [1] : !t to !t
        %sum = arith.addf %moved, %start : !t
        func.call @probe() : () -> ()
        scf.yield %sum : !t
      }
      return %end : !t
    }
    func.func @either(%n: index, %is_first: i1) -> f64 {
      %c0 = arith.constant 0 : index
      %one = arith.constant 1.0 : f64
      %m = scf.if %is_first -> memref<?xf64> {
        %a = memref.alloc(%n) : memref<?xf64>
        linalg.fill ins(%one : f64) outs(%a : memref<?xf64>)
        scf.yield %a : memref<?xf64>
      } else {
        %b = memref.alloc(%c0) : memref<?xf64>
        scf.yield %b : memref<?xf64>
      }
      func.call @probe() : () -> ()
      %c3 = arith.constant 3 : index
      %c1 = arith.constant 1 : index
      %grown = scf.for %i = %c0 to %c3 step %c1 iter_args(%old = %m) -> memref<?xf64> {
        %size = arith.addi %n, %i : index
        %new = memref.realloc %old(%size) : memref<?xf64> to memref<?xf64>
        scf.yield %new : memref<?xf64>
      }
      %r = memref.load %grown[%c0] : memref<?xf64>
      return %r : f64
    }"""
    mj.write_object(mj.compile(source, symbols={"probe": lambda: None}), tmp_path / "f.o")
    code = """#include <malloc.h>
              #include <stdio.h>
              #include <stdlib.h>
              typedef struct { double *allocated, *data; long offset, size, stride; } array;
              void _mlir_ciface_steps(array *, long, long);
              double either(long, _Bool);
              static size_t most;
              static size_t used(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }
              void probe(void) { most = used() > most ? used() : most; }
              int main(void) {
                double total = 0;
                for (int i = 0; i < 2000; ++i) {
                  array r;
                  _mlir_ciface_steps(&r, 5000, i ? 2 : 1000);
                  total += r.data[r.offset + 4999 * r.stride] + either(5000, 1);
                  free(r.allocated);
                }
                size_t left = used();
                printf("%.0f %zu %zu", total, most, left);
              }"""
    (tmp_path / "main.c").write_text(code)
    subprocess.run([tool("cc"), "main.c", "f.o", "-lm"], cwd=tmp_path, check=True)
    total, most, left = map(int, subprocess.check_output(tmp_path / "a.out").split())
    assert total == 1001 + 1999 * 3 + 2000
    assert most < 10 * 5000 * 8 and left < 8000


def test_a_rebuilt_library_is_never_stale(tmp_path):
    def answer(value, name, *flags):
        build_library(tmp_path / name, f"int h(void) {{ return {value}; }}", *flags)
        return mj.compile(calls("h", [], ["i32"]), shared_libs=[tmp_path / name]).f()

    assert [answer(1, "a.so"), answer(2, "a.so"), answer(3, "b.so", "-Wl,-z,nodelete")] == [1, 2, 3]
    with pytest.raises(mj.LinkError, match="cannot unload the old one"):
        answer(4, "b.so")


def test_openmp():
    source = function(
        "%m: memref<?xi64>, %at: memref<?xindex>",
        "i64",
        """%n = memref.dim %at, %c0 : memref<?xindex>
           %zero = arith.constant 0 : i64
           %r = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> i64 {
             %j = memref.load %at[%i] : memref<?xindex>
             %v = memref.load %m[%j] : memref<?xi64>
             scf.reduce(%v : i64) {
             ^add(%a: i64, %b: i64):
               %s = arith.addi %a, %b : i64
               scf.reduce.return %s : i64
             }
           }
           return %r : i64""",
    )
    script = f"""
        import numpy as np, mlirjit as mj
        try:
            f = mj.compile({source!r}, pipeline="convert-scf-to-openmp").f
        except mj.LinkError as error:
            raise SystemExit(print(error))
        for bad in (0, 999):
            at = np.arange(1000)
            print(f(at, at))
            at[bad] = 5000
            try:
                f(at, at)
            except IndexError as error:
                print(error.line)"""
    printed = run_python(script, OMP_NUM_THREADS="6")
    if "libomp.so was not found" in printed:
        pytest.skip("needs libomp")
    assert printed == "499500\n8\n" * 2


def test_openmp_without_libomp():
    script = """
        import mlirjit as mj
        from mlirjit._linking import openmp
        openmp._FILES = ()
        try:
            mj.compile("func.func @f() { omp.barrier \\n return }")
        except mj.LinkError as error:
            print(error)"""
    assert "libomp.so was not found. Install it" in run_python(script)


def test_narrow_arguments_are_widened_by_their_sign(tmp_path):
    library = build_library(tmp_path / "a.so", "int sum(int a, int b) { return a + b; }")
    assert mj.compile(calls("sum", ["ui8", "i16"], ["i32"]), shared_libs=library).f(200, -1) == 199


def test_a_library_rebuilt_while_in_use_is_refused(tmp_path):
    source, path = calls("mine", [], ["i32"]), tmp_path / "a.so"
    first = mj.compile(source, shared_libs=build_library(path, "int mine(void) { return 1; }")).f
    build_library(path, "int mine(void) { return 2; }")
    with pytest.raises(mj.LinkError, match="has changed"):
        mj.compile(source, shared_libs=path)
    assert first() == 1
    del first
    gc.collect()
    assert mj.compile(source, shared_libs=path).f() == 2


def distinct(n):
    return len({i % 3 for i in range(n)})


def printing(n):
    print(n)


def drawing(n):
    return np.random.rand(n).sum()


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (distinct, "mlirjit's runtime"),
        (printing, "Python.*for: print"),
        (drawing, "random numbers"),
    ],
)
def test_an_object_file_that_could_not_be_linked_is_refused(tmp_path, program, message):
    module = mj.load(mj.build(mj.jit(program).specialize(3)))
    with pytest.raises(mj.LinkError, match=message):
        mj.write_object(module, tmp_path / "f.o")
    assert not (tmp_path / "f.o").exists()


@pytest.mark.parametrize(
    "body",
    [
        """%t, %v = async.execute -> !async.value<f32> { async.yield %x : f32 }
        %r = async.await %v : !async.value<f32>
        memref.store %r, %m[%c0] : memref<?xf32>""",
        """gpu.launch blocks(%a, %b, %c) in (%ga = %n, %gb = %c1, %gc = %c1)
                      threads(%i, %j, %k) in (%ti = %n, %tj = %c1, %tk = %c1) {
          memref.store %x, %m[%i] : memref<?xf32>
          gpu.terminator
        }""",
    ],
)
def test_an_object_file_has_what_tasks_and_kernels_need_of_the_runtime(tmp_path, body):
    source = function("%x: f32, %n: index, %m: memref<?xf32>", "", body + " return")
    mj.write_object(mj.compile(source), tmp_path / "f.o")
    assert (
        "mlirjit" not in subprocess.check_output([tool("nm"), "-u", "f.o"], cwd=tmp_path).decode()
    )
