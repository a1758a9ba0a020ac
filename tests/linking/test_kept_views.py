"""Whatever a Python callable keeps of its arguments stays valid."""

import gc
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from helpers import STRIDED_1D, calls, function, resident_megabytes

import mlirjit as mj

M = "memref<9xf64>"
KEEPERS = {
    "whole": lambda view: view,
    "slice": lambda view: view[2:],
    "reshaped": lambda view: view.reshape(3, 3).T,
    "memoryview": memoryview,
    "frombuffer": np.frombuffer,
    "dlpack": np.from_dlpack,
    "MemRef": mj.MemRef,
}
BUFFERS = {
    "heap": f"%m = memref.alloc() : {M}",
    "aligned": f"%m = memref.alloc() {{alignment = 4096}} : {M}",
    "stack": f"%m = memref.alloca() : {M}",
    "view": f"""%bytes = memref.alloc() : memref<200xi8>
                %c64 = arith.constant 64 : index
                %m = memref.view %bytes[%c64][] : memref<200xi8> to {M}""",
}


def lending(buffer, callable_, after=""):
    """@f(%x) fills a buffer with %x, lends it, and returns its second element."""
    body = f"""{buffer}
               linalg.fill ins(%x : f64) outs(%m : {M})
               call @h(%m) : ({M}) -> ()
               %r = memref.load %m[%c1] : {M}
               {after}
               return %r : f64"""
    source = f"memref.global @g : {M} = dense<0.0>\nfunc.func private @h({M})\n"
    return mj.compile(source + function("%x: f64", "f64", body), symbols={"h": callable_}).f


@pytest.mark.parametrize("keeper", KEEPERS)
@pytest.mark.parametrize("buffer", BUFFERS)
def test_a_view_outlives_its_call(buffer, keeper):
    kept = []
    f = lending(BUFFERS[buffer], lambda view: kept.append(KEEPERS[keeper](view)))
    assert [f(1.0), f(2.0), f.ctypes(3.0), f(4.0)] == [1, 2, 3, 4]
    assert [set(np.asarray(view).flat) for view in kept] == [{1}, {2}, {3}, {4}]


def test_a_view_outlives_a_dealloc_and_its_module():
    kept = []
    lending(BUFFERS["heap"], lambda v: kept.append(v[1:]), f"memref.dealloc %m : {M}")(1.0)
    lending(f"%m = memref.get_global @g : {M}", lambda v: kept.append(v[1:]))(2.0)
    gc.collect()
    lending(BUFFERS["heap"], lambda view: None)(3.0)
    assert [set(view) for view in kept] == [{1}, {2}]


@pytest.mark.parametrize("buffer", BUFFERS)
def test_what_the_callable_writes_reaches_the_program(buffer):
    assert lending(BUFFERS[buffer], lambda view: view[1:].fill(8))(1.0) == 8


@pytest.mark.parametrize("type_", [M, "tensor<9xf64>"])
def test_each_turn_of_a_loop_lends_its_own_values(type_):
    make = (
        f"%m = memref.alloc() : {M}\nlinalg.fill ins(%x : f64) outs(%m : {M})"
        if type_ == M
        else f"%m = tensor.splat %x : {type_}"
    )
    body = f"""scf.for %i = %c0 to %n step %c1 {{
                 %k = arith.index_cast %i : index to i64
                 %x = arith.sitofp %k : i64 to f64
                 {make}
                 func.call @h(%m) : ({type_}) -> ()
               }}
               return"""
    source, kept = f"func.func private @h({type_})\n" + function("%n: index", "", body), []
    mj.compile(source, symbols={"h": lambda view: kept.append(view[:2])}).f(3)
    assert [view[0] for view in kept] == [0, 1, 2]


def test_views_of_one_stack_buffer_still_overlap():
    def shift(backwards, unranked):
        backwards[0] = 5
        unranked[0] = unranked[8] + 1

    types = f"({STRIDED_1D}, memref<*xf64>)"
    strided = "memref<4xf64, strided<[-2], offset: 8>>"
    body = f"""%m = memref.alloca() : {M}
               %s = memref.reinterpret_cast %m to offset: [8], sizes: [4], strides: [-2]
                 : {M} to {strided}
               %a = memref.cast %s : {strided} to {STRIDED_1D}
               %b = memref.cast %m : {M} to memref<*xf64>
               call @h(%a, %b) : {types} -> ()
               %r = memref.load %m[%c0] : {M}
               return %r : f64"""
    source = f"func.func private @h{types}\n" + function("", "f64", body)
    assert mj.compile(source, symbols={"h": shift}).f() == 6


def test_threads_that_share_a_stack_buffer_lose_no_update(threads):
    lock = threading.Lock()

    def count(view):
        with lock:
            before = view[0]
            time.sleep(0.0001)
            view[0] = before + 1

    body = f"""%m = memref.alloca() : {M}
               linalg.fill ins(%x : f64) outs(%m : {M})
               scf.forall (%i) in (%n) {{ func.call @h(%m) : ({M}) -> () }}
               %r = memref.load %m[%c0] : {M}
               return %r : f64"""
    source = f"func.func private @h({M})\n" + function("%x: f64, %n: index", "f64", body)
    threads(4)
    assert mj.compile(source, symbols={"h": count}).f(0.0, 1000) == 1000


def test_a_traceback_keeps_its_slices():
    def fail(whole):
        part = whole[1:]
        raise LookupError(len(part))

    with pytest.raises(LookupError, match="8") as caught:
        lending(BUFFERS["heap"], fail)(1.0)
    lending(BUFFERS["heap"], lambda view: None)(2.0)
    assert caught.traceback[-1].locals["part"].tolist() == [1] * 8


def test_a_constant_is_read_only_whoever_calls(monkeypatch):
    body = f"%k = memref.get_global @k : {M}\ncall @h(%k) : ({M}) -> ()\nreturn"
    source = f"memref.global constant @k : {M} = dense<1.0>\nfunc.func private @h({M})\n"
    inner = mj.compile(source + function("", "", body), symbols={"h": lambda k: k.fill(2)}).f
    with pytest.raises(ValueError, match="read-only"):
        mj.compile(calls("h", [], []), symbols={"h": inner}).f()
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    inner.ctypes()
    assert "read-only" in str(reports[0].exc_value)


@pytest.mark.parametrize("error", [None, LookupError, KeyboardInterrupt])
def test_a_kept_buffer_is_freed_with_its_last_view(error):
    kept = []

    def keep(view):
        kept[:] = [view[1:]]
        if error:
            raise error
        return view

    big = "memref<1000000xf64>"
    body = f"""%m = memref.alloc() : {big}
               linalg.fill ins(%x : f64) outs(%m : {big})
               %r = call @h(%m) : ({big}) -> memref<*xf64>
               return"""
    source = f"func.func private @h({big}) -> memref<*xf64>\n" + function("%x: f64", "", body)
    f = mj.compile(source, symbols={"h": keep}).f
    for turn in range(60):
        if turn == 20:
            before = resident_megabytes()
        try:
            f(1.0)
        except (LookupError, KeyboardInterrupt):
            continue
    assert resident_megabytes() < before + 100


def test_an_argument_is_kept_only_while_a_global_holds_it():
    box = "memref<memref<?xf64>>"
    body = f"%g = memref.get_global @g : {box}\nmemref.store %x, %g[] : {box}\nreturn"
    source = f'memref.global "private" @g : {box} = uninitialized\n'
    f = mj.compile(source + function("%x: memref<?xf64>", "", body)).f
    watched = []
    for _ in range(3):
        x = np.ones(4)
        watched.append(weakref.ref(x))
        f(x)
    del x
    assert [array() is not None for array in watched] == [False, False, True]
