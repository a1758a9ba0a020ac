"""What this machine can do at most: FMAs in registers, and streaming through memory."""

import timeit

import numpy as np

import mlirjit as mj

_CHAINS, _STEPS = 12, 200_000


def _best(function):
    function()
    return min(timeit.repeat(function, number=1, repeat=25))


def peak_flops(dtype):
    """Independent chains of FMAs on the widest vectors, on every thread."""
    bits = np.dtype(dtype).itemsize * 8
    probe = mj.compile(_fma_program(bits, 512 // bits), cache=False).ir("asm")
    lanes = (512 if "zmm" in probe else 256 if "ymm" in probe else 128) // bits
    function = mj.compile(_fma_program(bits, lanes)).f
    out = np.zeros((4 * mj.get_num_threads(), _CHAINS, lanes), dtype)
    return 2 * out.size * _STEPS / _best(lambda: function(0.5, out))


def _fma_program(bits, lanes):
    vector, out = f"vector<{lanes}xf{bits}>", f"memref<?x{_CHAINS}x{lanes}xf{bits}>"
    chains = range(_CHAINS)
    types = ", ".join([vector] * _CHAINS)
    return "\n".join(
        [
            f"func.func @f(%x: f{bits}, %out: {out}) {{",
            *(f"%c{i} = arith.constant {i} : index" for i in chains),
            f"%steps = arith.constant {_STEPS} : index",
            f"%v = vector.broadcast %x : f{bits} to {vector}",
            f"%n = memref.dim %out, %c0 : {out}",
            "scf.forall (%t) in (%n) {",
            *(f"%s{i} = vector.load %out[%t, %c{i}, %c0] : {out}, {vector}" for i in chains),
            f"%r:{_CHAINS} = scf.for %k = %c0 to %steps step %c1",
            f"iter_args({', '.join(f'%a{i} = %s{i}' for i in chains)}) -> ({types}) {{",
            *(f"%b{i} = vector.fma %v, %v, %a{i} : {vector}" for i in chains),
            f"scf.yield {', '.join(f'%b{i}' for i in chains)} : {types} }}",
            *(f"vector.store %r#{i}, %out[%t, %c{i}, %c0] : {out}, {vector}" for i in chains),
            "} return }",
        ]
    )


def bandwidth(read_bytes, written_bytes):
    """Bytes a second of a plain pass over as much memory, which therefore meets the same caches."""
    t = "tensor<?xi32>"
    copy = f"func.func @f(%x: {t}) -> {t} {{ %y = arith.addi %x, %x : {t} return %y : {t} }}"
    scan = f"""func.func @f(%x: {t}) -> tensor<i32> {{
      %zero = arith.constant dense<0> : tensor<i32>
      %r = linalg.reduce {{ arith.ori }} ins(%x : {t}) outs(%zero : tensor<i32>) dimensions = [0]
      return %r : tensor<i32>
    }}"""
    writes = written_bytes > read_bytes / 2
    function, x = mj.compile(copy if writes else scan).f, np.ones(read_bytes // 4, np.int32)
    return x.nbytes * (1 + writes) / _best(lambda: function(x))
