"""Signals, forks and exits."""

import pytest
from helpers import calls, function, run_python

MIX = "%y = arith.muli %x, %x : index %z = arith.xori %y, %i : index"
ENDLESS = {
    "cycle": "cf.br ^again\n^again:\ncf.br ^again",
    "counted": f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %n) -> index {{
                     {MIX}
                     scf.yield %z : index
                   }}
                   return %r : index""",
    "workers": f"""scf.forall (%j) in (64) {{
                     %r = scf.for %i = %j to %n step %c1 iter_args(%x = %n) -> index {{
                       {MIX}
                       scf.yield %z : index
                     }}
                     memref.store %r, %m[%j] : memref<?xindex>
                   }}
                   return %n : index""",
    "vectorised": """scf.for %i = %c0 to %n step %c1 {
                       linalg.map { arith.addi } ins(%m, %m : memref<?xindex>, memref<?xindex>)
                                                 outs(%m : memref<?xindex>)
                     }
                     return %n : index""",
    "recursion": """%done = arith.cmpi eq, %n, %c0 : index
                    cf.cond_br %done, ^end(%c1 : index), ^split
                  ^split:
                    %half = arith.shrui %n, %c1 : index
                    %a = call @f(%half, %m) : (index, memref<?xindex>) -> index
                    memref.store %a, %m[%c0] : memref<?xindex>
                    %b = call @f(%half, %m) : (index, memref<?xindex>) -> index
                    %sum = arith.addi %a, %b : index
                    cf.br ^end(%sum : index)
                  ^end(%r: index):
                    return %r : index""",
}


def endless(name):
    return function("%n: index, %m: memref<?xindex>", "index", ENDLESS[name])


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_call(name):
    script = f"""
        import os, signal, threading, numpy as np, mlirjit as mj
        signal.signal(signal.SIGINT, signal.default_int_handler)
        f = mj.compile({endless(name)!r}).f
        for _ in range(2):
            try:
                threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
                f(2**62, np.zeros(1000, int))
            except KeyboardInterrupt:
                print("stopped")"""
    assert run_python(script, timeout=30) == "stopped\n" * 2


def test_the_interpreter_exits_with_work_in_flight_on_daemon_threads():
    calling = "func.func private @h()\n" + function(
        "%n: index", "", "scf.forall (%i) in (%n) { func.call @h() : () -> () }\nreturn"
    )
    script = f"""
        import threading, time, numpy as np, mlirjit as mj
        def compile_for_ever():
            while True:
                mj.compile({endless("vectorised")!r})
        m = np.zeros(1000, int)
        jobs = [
            (mj.compile({calling!r}, symbols={{"h": lambda: None}}).f, (2**40,)),
            (mj.compile({endless("workers")!r}).f, (2**62, m)),
            (compile_for_ever, ()),
        ]
        for target, arguments in jobs:
            threading.Thread(target=target, args=arguments, daemon=True).start()
        time.sleep(0.2)
        print("done")"""
    assert run_python(script, timeout=30, MLIRJIT_NUM_THREADS="3") == "done\n"


def test_a_long_call_off_the_main_thread_never_asks_for_the_gil():
    """If it did, it would wait for other threads, and crash once Python had shut down."""
    counting = function(
        "%n: index, %m: memref<1xi64>",
        "",
        """%one = arith.constant 1 : i64
           scf.for %i = %c0 to %n step %c1 {
             memref.atomic_rmw addi %one, %m[%c0] : (i64, memref<1xi64>) -> i64
           }
           return""",
    )
    script = f"""
        import sys, threading, time, numpy as np, mlirjit as mj
        count = np.zeros(1, int)
        f = mj.compile({counting!r}).f
        threading.Thread(target=f, args=(2**62, count), daemon=True).start()
        while not count[0]:
            time.sleep(0.01)
        sys.setswitchinterval(1000)
        start = time.monotonic()
        while time.monotonic() < start + 0.3:
            before = count[0]
        while count[0] == before and time.monotonic() < start + 10:
            pass
        print(count[0] > before)"""
    assert run_python(script, timeout=30) == "True\n"


def test_forking_while_other_threads_compile_and_call():
    total = function(
        "%n: index",
        "index",
        """%r = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%c0) -> index {
             %v = func.call @h(%i) : (index) -> index
             scf.reduce(%v : index) {
             ^add(%a: index, %b: index):
               %s = arith.addi %a, %b : index
               scf.reduce.return %s : index
             }
           }
           return %r : index""",
    )
    total = "func.func private @h(index) -> index\n" + total
    same = calls("labs", ["index"], ["index"])
    script = f"""
        import os, threading, warnings, mlirjit as mj
        warnings.simplefilter("ignore")
        def nested_sum():
            inner = mj.compile({total!r}, symbols={{"h": mj.compile({same!r}).f}}).f
            return mj.compile({total!r}, symbols={{"h": inner}}).f(300)
        def keep_busy():
            while True:
                assert nested_sum() == expected
        expected = sum(sum(range(i)) for i in range(300))
        assert nested_sum() == expected
        for _ in range(2):
            threading.Thread(target=keep_busy, daemon=True).start()
        for _ in range(5):
            if os.fork() == 0:
                os._exit(nested_sum() != expected)
            print(os.wait()[1])"""
    assert run_python(script, timeout=60) == "0\n" * 5


def test_exit_while_daemon_threads_load_modules():
    script = """
        import threading, time, mlirjit as mj
        executable = mj.build("func.func @f() { return }")
        def keep_loading():
            while True:
                mj.load(executable)
        for _ in range(4):
            threading.Thread(target=keep_loading, daemon=True).start()
        time.sleep(0.1)
        print("done")"""
    assert [run_python(script) for _ in range(5)] == ["done\n"] * 5
