"""A fault under the omp dialect ends its call, and the next call works."""

import subprocess
from pathlib import Path

import pytest
from helpers import function, run_python, tool

from mlirjit._cli.main import main

# Each of four threads marks its own element, so an array of two makes half of them fault.
MARK = """%id = func.call @omp_get_thread_num() : () -> i32
          %me = arith.index_cast %id : i32 to index
          memref.store %v, %x[%me] : memref<?xf64>"""
STORE = "memref.store %v, %x[%i] : memref<?xf64>"
LAST = "memref.store %v, %x[%c3] : memref<?xf64>"


def region(name, body):
    return f"omp.{name} {{\n{body}\nomp.terminator\n}}"


def parallel(*parts):
    return region("parallel num_threads(%four : i32)", "\n".join(parts))


def loop(body, name="wsloop"):
    nest = "omp.loop_nest (%i) : index = (%c0) to (%c4) step (%c1)"
    return f"omp.{name} {{\n{nest} {{\n{body}\nomp.yield\n}}\n}}"


BODIES = {
    "barrier": parallel(MARK, "omp.barrier", "omp.barrier"),
    "critical": parallel(region("critical", MARK), "omp.barrier"),
    "dynamic": parallel(loop(STORE, "wsloop schedule(dynamic)")),
    "ordered": parallel(loop(region("ordered.region", STORE), "wsloop ordered(0)")),
    "before ordered": parallel(
        loop(f"{STORE}\n{region('ordered.region', '')}", "wsloop ordered(0)")
    ),
    "single": parallel(region("single", LAST), "omp.barrier"),
    "master": parallel(region("master", LAST), "omp.barrier"),
    "sections": parallel(region("sections", region("section", LAST) + region("section", ""))),
    "copyprivate": parallel(
        "%p = llvm.alloca %four x i32 : (i32) -> !llvm.ptr",
        region("single copyprivate(%p -> @copy : !llvm.ptr)", LAST),
    ),
    "task": parallel(region("single", region("task", LAST))),
    "taskwait": parallel(region("task", LAST), "omp.taskwait", "omp.barrier"),
    "taskgroup": parallel(region("taskgroup", region("task", region("task", LAST)))),
    "lone task": region("task", LAST) + "\nomp.taskwait",
    "task in critical": parallel(region("task", region("critical", LAST))),
    "nested": parallel(parallel(LAST), "omp.barrier"),
    "teams": region("teams", LAST),
    "parallel in teams": region("teams", parallel(loop(STORE))),
}


def program(kind):
    constants = """%v = arith.constant 1.0 : f64
                   %c3 = arith.constant 3 : index
                   %c4 = arith.constant 4 : index
                   %four = arith.constant 4 : i32"""
    return """func.func private @omp_get_thread_num() -> i32
              llvm.func @copy(%to: !llvm.ptr, %from: !llvm.ptr) { llvm.return }
           """ + function("%x: memref<?xf64>", "", f"{constants}\n{BODIES[kind]}\nreturn")


@pytest.mark.parametrize("kind", BODIES)
def test_from_python(kind):
    script = f"""
        import numpy as np, mlirjit as mj
        f = mj.compile({program(kind)!r}).f
        for size in (4, 2, 2, 4, 0, 4):
            x = np.zeros(size)
            try:
                f(x)
                print(x[3])
            except IndexError:
                print("fault")"""
    assert run_python(script, timeout=30) == "1.0\nfault\nfault\n1.0\nfault\n1.0\n"


@pytest.mark.parametrize("kind", ["barrier", "ordered", "task", "teams"])
def test_from_c(kind, tmp_path, monkeypatch):
    libomp = Path(tool("mlir-runner")).resolve().parent.parent / "lib/libomp.so"
    if not libomp.exists():
        pytest.skip("needs libomp")
    monkeypatch.chdir(tmp_path)
    Path("k.mlir").write_text(program(kind))
    Path("main.c").write_text("""#include "k.h"
        int main(void) {
          double x[4] = {0};
          mlirjit_1d_float64 half = mlirjit_1d_float64_of(x, 2), all = mlirjit_1d_float64_of(x, 4);
          return !(k_f(&half) == 2 && k_f(&all) == 0 && x[3] == 1);
        }""")
    assert main(["build", "k.mlir", "-o", "libk.so", "--shared-libs", str(libomp)]) == 0
    search = f"-Wl,-rpath,.,-rpath,{libomp.parent}"
    subprocess.run([tool("cc"), "main.c", "libk.so", search], check=True)
    subprocess.run(["./a.out"], check=True, timeout=30)
