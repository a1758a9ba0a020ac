"""What it costs to wake the pool, and what the pool costs when idle."""

import time

import numpy as np
import pytest
from results import duration

import mlirjit as mj

# A call of an unknown function counts as enough work for a thread, however little it does.
SOURCE = """
func.func private @labs(index) -> index
func.func @f(%out: memref<2xindex>) {
  scf.forall (%i) in (2) {
    %v = func.call @labs(%i) : (index) -> index
    memref.store %v, %out[%i] : memref<2xindex>
  }
  return
}"""


def test_waking(race, results):
    if mj.get_num_threads() < 2:
        pytest.skip("needs two threads")
    module, out = mj.compile(SOURCE), np.zeros(2, np.int64)
    assert "  threaded" in mj.report(module)
    names = {"threaded": module.f, "serial": mj.compile(SOURCE, parallel=False).f, "out": out}
    race.run({"mlirjit": "threaded(out)", "one thread": "serial(out)"}, names)
    assert out.tolist() == [0, 1]

    cold = []
    for _ in range(50):
        time.sleep(0.002)
        start = time.perf_counter()
        module.f(out)
        cold.append(time.perf_counter() - start)
    before = time.process_time()
    time.sleep(0.5)
    idle = time.process_time() - before
    cells = {
        "A call that uses the pool": duration(race.best()),
        "If its threads are asleep": duration(np.median(cold)),
        "On one thread": duration(race.best("one thread")),
        "CPU time in 0.5 s idle": f"{idle * 1e3:.1f} ms",
    }
    results.row("pool", cells)
