"""A wrong free is a fault, and what a call allocates goes when it should."""

import gc
import signal
import threading
import weakref

import numpy as np
import pytest
from helpers import function, resident_megabytes

import mlirjit as mj

M = "memref<?xf64>"
USE = f"func.func private @use({M})\n"
ALLOC = f"%a = memref.alloc(%n) : {M}\nfunc.call @use(%a) : ({M}) -> ()"
FREE = f"memref.dealloc %a : {M}"
HELPER = f"func.func private @drop(%a: {M}) {{\n{FREE}\nreturn\n}}\n"
# Each frees %a, and runs only if %wrong.
FREES = {
    "itself": FREE,
    "a cast": f"%b = memref.cast %a : {M} to memref<*xf64>\nmemref.dealloc %b : memref<*xf64>",
    "a choice": f"%b = arith.select %wrong, %a, %other : {M}\nmemref.dealloc %b : {M}",
    "a helper": f"func.call @drop(%a) : ({M}) -> ()",
}


def compiled(kind, results, end, opt_level):
    body = f"{ALLOC}\nscf.if %wrong {{\n{FREES[kind]}\n}}\n{end}"
    source = USE + HELPER + function(f"%n: index, %wrong: i1, %other: {M}", results, body)
    return mj.compile(source, symbols={"use": lambda a: a.fill(7)}, opt_level=opt_level).f


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("kind", FREES)
def test_a_double_free(kind, opt_level):
    f = compiled(kind, "", f"{FREE}\nreturn", opt_level)
    for size in (3, 100_000):
        with pytest.raises(mj.KernelError, match="has been freed"):
            f(size, True, np.ones(1))
        f(size, False, np.ones(1))


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("kind", FREES)
def test_a_freed_result(kind, opt_level):
    f = compiled(kind, M, f"return %a : {M}", opt_level)
    for size in (3, 100_000):
        with pytest.raises(mj.KernelError, match="has been freed"):
            f(size, True, np.ones(1))
        assert (f(size, False, np.ones(1)) == 7).all()


def test_a_buffer_in_a_global_is_freed_once():
    box = f"memref<{M}>"
    source = f"""memref.global "private" @g : {box} = uninitialized
        func.func @open(%n: index) {{
          %g = memref.get_global @g : {box}
          %a = memref.alloc(%n) : {M}
          memref.store %a, %g[] : {box}
          return
        }}
        func.func @close() {{
          %g = memref.get_global @g : {box}
          %a = memref.load %g[] : {box}
          {FREE}
          return
        }}"""
    module = mj.compile(source)
    module.open(9)
    module.close()
    with pytest.raises(mj.KernelError, match="has been freed"):
        module.close()


def test_an_omp_function_does_not_stop_anothers_frees():
    source = USE + function(
        "%n: index", "", f"scf.for %i = %c0 to %n step %c1 {{\n{ALLOC}\n}}\nreturn"
    )
    source += "func.func @other() {\nomp.parallel { omp.terminator }\nreturn\n}"
    places = set()
    mj.compile(source, symbols={"use": lambda a: places.add(a.ctypes.data)}).f(200)
    assert len(places) < 20


def test_an_argument_in_a_local_memref_is_let_go():
    body = f"""%box = memref.alloc() : memref<{M}>
               memref.store %x, %box[] : memref<{M}>
               %y = memref.load %box[] : memref<{M}>
               %size = memref.dim %y, %c0 : {M}
               return %size : index"""
    f, x = mj.compile(function(f"%x: {M}", "index", body)).f, np.ones(5)
    watched = weakref.ref(x)
    assert f(x) == 5
    del x
    assert watched() is None


def fail(a):
    raise LookupError


def interrupt(a):
    signal.setitimer(signal.ITIMER_REAL, 0.005)


ENDINGS = {
    "a fault": (lambda a: None, f"%far = memref.load %a[%n] : {M}\nvector.print %far : f64"),
    "an exception": (fail, ""),
    "an interrupt": (interrupt, "cf.br ^spin\n^spin:\ncf.br ^spin\n^never:"),
}


@pytest.mark.parametrize("kind", ENDINGS)
def test_nothing_outlives_a_call_that_ends_in(kind):
    use, ending = ENDINGS[kind]
    body = f"""%v = memref.load %x[%c0] : {M}
               %a = memref.alloc(%n) : {M}
               linalg.fill ins(%v : f64) outs(%a : {M})
               call @use(%a) : ({M}) -> ()
               {ending}
               return"""
    f = mj.compile(USE + function(f"%n: index, %x: {M}", "", body), symbols={"use": use}).f
    x = np.ones(1)
    watched = weakref.ref(x)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for turn in range(25):
            if turn == 5:
                before = resident_megabytes()
            try:
                f(2_000_000, x)
            except (LookupError, KeyboardInterrupt):
                continue
            pytest.fail("the call returned")
    finally:
        signal.signal(signal.SIGALRM, handler)
    del x
    gc.collect()
    assert resident_megabytes() < before + 100 and watched() is None


def test_a_kept_argument_lives_while_another_call_reads_it():
    slot = f"%slot = memref.get_global @slot : memref<{M}>"
    source = f"""memref.global "private" @slot : memref<{M}> = uninitialized
        func.func @keep(%x: {M}) {{
          {slot}
          memref.store %x, %slot[] : memref<{M}>
          return
        }}
        func.func @total(%times: index) -> f64 {{
          {slot}
          %x = memref.load %slot[] : memref<{M}>
          %c0, %c1, %zero = scf.execute_region -> (index, index, f64) {{
            %0 = arith.constant 0 : index
            %1 = arith.constant 1 : index
            %2 = arith.constant 0.0 : f64
            scf.yield %0, %1, %2 : index, index, f64
          }}
          %n = memref.dim %x, %c0 : {M}
          %sum = scf.for %i = %c0 to %times step %c1 iter_args(%s = %zero) -> f64 {{
            %at = arith.remui %i, %n : index
            %v = memref.load %x[%at] : {M}
            %next = arith.addf %s, %v : f64
            scf.yield %next : f64
          }}
          return %sum : f64
        }}"""
    module, totals = mj.compile(source), []
    # Large enough for the allocator to unmap it when it is freed.
    module.keep(np.ones(5_000_000))
    reader = threading.Thread(target=lambda: totals.append(module.total(50_000_000)))
    reader.start()
    while reader.is_alive():
        module.keep(np.ones(5_000_000))
    assert totals == [50_000_000]
