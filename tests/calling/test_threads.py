import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import function, random, run_python

import mlirjit as mj

GRID = "memref<?x?xindex>"
MARK = f"""%old = memref.load %m[%i, %j] : {GRID}
           %sum = arith.addi %i, %j : index
           %new = arith.addi %old, %sum : index
           memref.store %new, %m[%i, %j] : {GRID}"""
LOOPS = {
    "parallel": f"""%c3 = arith.constant 3 : index
                    scf.parallel (%i, %j) = (%c1, %c0) to (%rows, %columns) step (%c3, %c1) {{
                      {MARK}
                    }}""",
    "forall": f"scf.forall (%i, %j) = (1, 0) to (%rows, %columns) step (3, 1) {{ {MARK} }}",
    "affine": f"affine.parallel (%i, %j) = (1, 0) to (%rows, %columns) step (3, 1) {{ {MARK} }}",
    "nested": f"""scf.forall (%i) = (1) to (%rows) step (3) {{
                    scf.forall (%j) in (%columns) {{ {MARK} }}
                  }}""",
}

SUM = function(
    "%x: memref<?xf64>",
    "f64",
    """%n = memref.dim %x, %c0 : memref<?xf64>
       %start = arith.constant 100.0 : f64
       %r = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%start) -> f64 {
         %v = memref.load %x[%i] : memref<?xf64>
         scf.reduce(%v : f64) {
         ^combine(%a: f64, %b: f64):
           %s = arith.addf %a, %b : f64
           scf.reduce.return %s : f64
         }
       }
       return %r : f64""",
)


@pytest.mark.parametrize("loop", LOOPS)
def test_each_iteration_runs_once(threads, loop):
    source = function(f"%m: {GRID}, %rows: index, %columns: index", "", LOOPS[loop] + "\nreturn")
    module = mj.compile(source)
    assert "mlirjit_parallel_for" in module.ir("llvm")
    assert "mlirjit_parallel_for" not in mj.compile(source, parallel=False).ir("llvm")
    for count, shape in [(1, (900, 500)), (2, (0, 5)), (3, (901, 503)), (8, (5, 90_000))]:
        threads(count)
        m, expected = np.zeros(shape, int), np.zeros(shape, int)
        module.f(m, *shape)
        expected[1::3] = np.indices(shape).sum(0)[1::3]
        np.testing.assert_array_equal(m, expected)


@pytest.mark.parametrize("size", [0, 1, 127, 129, 1_000_003])
def test_a_reduction_gives_the_same_bits_on_any_number_of_threads(threads, size):
    f, x = mj.compile(SUM).f, random(size)
    sums = set()
    for count in (1, 2, 5):
        threads(count)
        sums.add(f(x))
    assert len(sums) == 1
    assert sums.pop() == pytest.approx(100 + x.sum())


def test_buffers_inside_a_parallel_loop_are_private(threads):
    body = """%n = memref.dim %out, %c0 : memref<?xindex>
              scf.forall (%i) in (%n) {
                %small = memref.alloca() : memref<64xindex>
                %large = memref.alloc(%n) : memref<?xindex>
                linalg.fill ins(%i : index) outs(%small : memref<64xindex>)
                linalg.fill ins(%i : index) outs(%large : memref<?xindex>)
                %a = memref.load %small[%k] : memref<64xindex>
                %b = memref.load %large[%k] : memref<?xindex>
                %sum = arith.addi %a, %b : index
                memref.store %sum, %out[%i] : memref<?xindex>
              }
              return"""
    threads(4)
    out = np.zeros(5000, int)
    mj.compile(function("%out: memref<?xindex>, %k: index", "", body)).f(out, 7)
    np.testing.assert_array_equal(out, 2 * np.arange(5000))


def test_python_threads_compile_and_call_at_once():
    x = np.ones(1_000_000)
    with ThreadPoolExecutor(8) as pool:
        sums = pool.map(lambda _: {f(x) for f in [mj.compile(SUM).f] * 20}, range(16))
    assert list(sums) == [{1_000_100}] * 16


@pytest.mark.parametrize("checks", [True, False])
def test_a_long_call_lets_other_threads_run(checks):
    body = """%zero = arith.constant 0 : i32
              %one = arith.constant 1 : i32
              memref.store %one, %flags[%c0] : memref<2xi32>
              scf.while : () -> () {
                %seen = memref.atomic_rmw addi %zero, %flags[%c1] : (i32, memref<2xi32>) -> i32
                %waiting = arith.cmpi eq, %seen, %zero : i32
                scf.condition(%waiting)
              } do { scf.yield }
              return"""
    wait, flags = (
        mj.compile(function("%flags: memref<2xi32>", "", body), checks=checks).f,
        np.zeros(2, np.int32),
    )
    waiter = threading.Thread(target=wait, args=(flags,))
    waiter.start()
    time.sleep(0.05)
    flags[1] = 1
    waiter.join(10)
    assert not waiter.is_alive()


def test_the_pool_works_in_a_forked_child():
    script = f"""
        import os, numpy as np, mlirjit as mj
        mj.set_num_threads(3)
        f, x = mj.compile({SUM!r}).f, np.ones(1_000_000)
        f(x)
        if os.fork() == 0:
            print(f(x), mj.compile({SUM!r}).f(x), len(os.listdir("/proc/self/task")), flush=True)
            os._exit(0)
        print(os.wait()[1], f(x))"""
    assert run_python(script, OPENBLAS_NUM_THREADS="1") == "1000100.0 1000100.0 3\n0 1000100.0\n"


def test_number_of_threads():
    script = "import mlirjit; print(mlirjit.get_num_threads())"
    assert run_python(script, MLIRJIT_NUM_THREADS="5") == "5\n"
    pin = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}]); "
    assert run_python(pin + script, MLIRJIT_NUM_THREADS="") == "1\n"
    with pytest.raises(ValueError, match="got 0"):
        mj.set_num_threads(0)


@pytest.mark.parametrize("count", [1, 4])
def test_async(threads, count):
    body = """%n = memref.dim %m, %c0 : memref<?xindex>
              %group = async.create_group %n : !async.group
              %ready, %step = async.execute -> !async.value<index> { async.yield %k : index }
              scf.for %i = %c0 to %n step %c1 {
                %done = async.execute [%ready] (%step as %s: !async.value<index>) {
                  %j = arith.muli %i, %s : index
                  memref.store %i, %m[%j] : memref<?xindex>
                  async.yield
                }
                %rank = async.add_to_group %done, %group : !async.token
              }
              async.await_all %group
              return"""
    threads(count)
    f, m = mj.compile(function("%m: memref<?xindex>, %k: index", "", body)).f, np.zeros(500, int)
    with pytest.raises(IndexError, match="out of bounds"):
        f(m, 2)
    f(m, 1)
    np.testing.assert_array_equal(m, np.arange(500))
