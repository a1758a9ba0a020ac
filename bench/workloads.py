"""The workloads: each as MLIR, and as array code that NumPy and JAX both run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from programs import Program


class Workload(NamedTuple):
    # From a Program and its arguments, to its result.
    build: Callable
    # From numpy or jax.numpy and the arguments, to the result.
    compute: Callable
    # For each size, by name, the arguments' shapes.
    sizes: dict[str, list[tuple[int, ...]]]
    dtype: type = np.float32
    # What limits it at its largest size: "arithmetic", "memory", or neither alone.
    bound: str = ""

    def arguments(self, size):
        generator = np.random.default_rng(0)
        return [generator.standard_normal(shape, self.dtype) for shape in self.sizes[size]]

    def source(self, arguments):
        program = Program(*arguments)
        return program.returning(self.build(program, *program.arguments))


def softmax(xp, x):
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def build_chain(p, a, b):
    product = p.generic("i,i->i", "arith.mulf %a, %b", a, b)
    shifted = p.generic("i,i->i", "math.tanh %a; arith.addf %t0, %b", product, a)
    return p.generic("i,i->i", "math.exp %a; arith.mulf %t0, %b", shifted, b)


def build_convolution(p, x, w):
    (n, h, width, _), (kh, kw, _, f) = p.shapes[x], p.shapes[w]
    return p.named("conv_2d_nhwc_hwcf", [x, w], p.filled([n, h - kh + 1, width - kw + 1, f]))


def convolution(xp, x, w):
    if xp is not np:
        import jax  # only here, so that measuring memory need not load it

        layouts = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=layouts)
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[:2], (1, 2))
    return np.tensordot(windows.transpose(0, 1, 2, 4, 5, 3), w, 3)


def build_layer_norm(p, x, scale, shift):
    count, small = p.constant(p.shapes[x][1]), p.constant(1e-5)
    total = p.generic("ij->i", "arith.addf %o, %a", x, start=0)
    mean = p.generic("i->i", f"arith.divf %a, {count}", total)
    centred = p.generic("ij,i->ij", "arith.subf %a, %b", x, mean)
    squares = p.generic("ij->i", "arith.mulf %a, %a; arith.addf %o, %t0", centred, start=0)
    body = f"arith.divf %a, {count}; arith.addf %t0, {small}; math.rsqrt %t1"
    inverse = p.generic("i->i", body, squares)
    body = "arith.mulf %a, %b; arith.mulf %t0, %c; arith.addf %t1, %d"
    return p.generic("ij,i,j,j->ij", body, centred, inverse, scale, shift)


def layer_norm(xp, x, scale, shift):
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    return centred * (1 / xp.sqrt(variance + 1e-5)) * scale + shift


def build_attention(p, q, k, v):
    scores = p.matmul(q, p.transpose(k, (0, 2, 1)))
    factor = p.constant(p.shapes[q][-1] ** -0.5)
    return p.matmul(p.softmax(p.generic("hij->hij", f"arith.mulf %a, {factor}", scores)), v)


def attention(xp, q, k, v):
    return softmax(xp, q @ k.transpose(0, 2, 1) * q.shape[-1] ** -0.5) @ v


def build_stencil(p, u):
    inner, fifth = [size - 2 for size in p.shapes[u]], p.constant(0.2)
    points = [p.slice(u, at, inner) for at in [(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)]]
    body = "arith.addf %a, %b; arith.addf %t0, %c; arith.addf %t1, %d; arith.addf %t2, %e"
    return p.generic("ij,ij,ij,ij,ij->ij", f"{body}; arith.mulf %t3, {fifth}", *points)


def stencil(xp, u):
    return (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) * 0.2


def build_mlp(p, x, w1, b1, w2, b2):
    body = f"arith.addf %a, %b; arith.maximumf %t0, {p.constant(0)}"
    hidden = p.generic("ij,j->ij", body, p.matmul(x, w1), b1)
    return p.generic("ij,j->ij", "arith.addf %a, %b", p.matmul(hidden, w2), b2)


def _products(*sizes):
    return {
        "x".join(map(str, size)): [(*size[:-2], size[-1]), (*size[:-3], size[-1], size[-2])]
        for size in sizes
    }


def _alone(*shapes, copies=1):
    return {"x".join(map(str, shape)): [shape] * copies for shape in shapes}


WORKLOADS = {
    "matmul": Workload(
        Program.matmul,
        lambda xp, a, b: a @ b,
        _products((31, 33, 32), (203, 197, 211), (901, 907, 899)),
        bound="arithmetic",
    ),
    "matmul_f64": Workload(
        Program.matmul,
        lambda xp, a, b: a @ b,
        _products((128, 128, 128), (601, 599, 607)),
        np.float64,
        "arithmetic",
    ),
    "batch_matmul": Workload(
        Program.matmul, lambda xp, a, b: a @ b, _products((64, 30, 30, 30), (16, 130, 128, 126))
    ),
    "softmax": Workload(Program.softmax, softmax, _alone((250, 101), (1000, 1003))),
    "tanh_exp_chain": Workload(
        build_chain,
        lambda xp, a, b: xp.exp(xp.tanh(a * b) + a) * b,
        _alone((10007,), (1000003,), copies=2),
    ),
    "transpose": Workload(
        lambda p, x: p.transpose(x, (1, 0)),
        lambda xp, x: x.T.copy(),
        _alone((301, 257), (1501, 2003)),
        bound="memory",
    ),
    "row_sums": Workload(
        lambda p, x: p.generic("ij->i", "arith.addf %o, %a", x, start=0),
        lambda xp, x: x.sum(1),
        _alone((500, 101), (2003, 1001)),
        bound="memory",
    ),
    "convolution": Workload(
        build_convolution,
        convolution,
        {
            "1x30x30x16": [(1, 30, 30, 16), (3, 3, 16, 32)],
            "2x58x58x64": [(2, 58, 58, 64), (3, 3, 64, 64)],
        },
    ),
    "layer_norm": Workload(
        build_layer_norm,
        layer_norm,
        {f"{m}x{n}": [(m, n), (n,), (n,)] for m, n in [(128, 250), (1400, 768)]},
        bound="memory",
    ),
    "attention": Workload(build_attention, attention, _alone((4, 100, 32), (8, 384, 64), copies=3)),
    "stencil": Workload(build_stencil, stencil, _alone((203, 201), (1502, 1003)), bound="memory"),
    "mlp": Workload(
        build_mlp,
        lambda xp, x, w1, b1, w2, b2: xp.maximum(x @ w1 + b1, 0) @ w2 + b2,
        {
            f"{n}x{i}x{h}x{o}": [(n, i), (i, h), (h,), (h, o), (o,)]
            for n, i, h, o in [(32, 64, 128, 10), (256, 784, 500, 10)]
        },
    ),
}
