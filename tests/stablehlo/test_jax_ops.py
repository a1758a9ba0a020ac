"""Each kind of op that JAX writes, in each dtype that it takes, beside XLA."""

import mpmath
import numpy as np
import pytest
from beside_jax import imports_alike, jax

import mlirjit as mj

jnp, lax, special = jax.numpy, jax.lax, jax.scipy.special

SIGNED, UNSIGNED = ["int8", "int32", "int64"], ["uint8", "uint32", "uint64"]
FLOATS, COMPLEX = ["float16", "bfloat16", "float32", "float64"], ["complex64", "complex128"]
INTEGERS = SIGNED + UNSIGNED
EVERY = ["bool", *INTEGERS, *FLOATS, *COMPLEX]


def drawn(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), jnp.dtype(dtype)
    if dtype.kind in "biu":
        return (rng.integers(-9, 10, shape) % (2 if dtype.kind == "b" else 2**62)).astype(dtype)
    imaginary = 1j * rng.normal(size=shape) if dtype.kind == "c" else 0
    return np.asarray(rng.normal(size=shape) + imaginary).astype(dtype)


def edges(dtype):
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        return (
            np.array([0, 1, -1, 2, 7, 8, 33, 64, -5, info.min, info.max], object).astype(object)
            % 2**info.bits
        )
    return [0.0, -0.0, 1, -1, 0.5, -2.5, 3.5, 0.01, 30, -7.25, np.inf, -np.inf, np.nan]


def edge_pairs(dtype):
    values = np.array(edges(dtype), "uint64" if dtype in INTEGERS else float).astype(
        jnp.dtype(dtype)
    )
    return np.repeat(values, len(values)), np.tile(values, len(values))


def each(names, module=lax):
    return [getattr(module, name) for name in names.split()]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_never_faults(dtype):
    binary = each("add sub mul div rem max min bitwise_and bitwise_xor shift_left lt ge eq")
    binary += each("shift_right_logical shift_right_arithmetic")
    unary = each("neg sign bitwise_not population_count clz")
    imports_alike(
        lambda x, y: [f(x, y) for f in binary] + [f(x) for f in unary], *edge_pairs(dtype)
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_at_their_edges(dtype):
    binary = each("add sub mul div rem max min pow atan2 lt ne")
    unary = each(
        "neg sign abs floor ceil round is_finite exp expm1 log log1p sqrt rsqrt cbrt sin cos"
    )
    unary += each("tan tanh logistic asin acos atan asinh acosh atanh sinh cosh erf erfc square")
    unary += [
        jnp.rint,
        lambda x: lax.reduce_precision(x, 3, 2),
        lambda x: lax.clamp(x[2], x, x[70]),
    ]
    imports_alike(
        lambda x, y: [f(x, y) for f in binary] + [f(x) for f in unary], *edge_pairs(dtype)
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_functions(dtype):
    def f(x, near):
        return [
            *(f(x) for f in each("lgamma digamma bessel_i1e bessel_i0e")),
            lax.erf_inv(near),
            lax.zeta(abs(x) / 9 + 1.1, near + 1.5),
            [special.polygamma(n, abs(x)) for n in (0, 1, 4)],
            lax.nextafter(x, near) - x,
            special.gammainc(abs(x) / 4, near + 2),
        ]

    near = np.tanh(np.linspace(-8, 8, 60))
    imports_alike(f, np.linspace(-24.3, 41, 60).astype(dtype), near.astype(dtype), looser=30)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_functions(dtype):
    binary = each("add sub mul div pow max min eq atan2")
    unary = each(
        "neg sign abs exp expm1 log log1p sqrt rsqrt sin cos tan tanh logistic real imag conj"
    )
    unary += each("asin acos atan asinh acosh atanh sinh cosh square")
    x, y = drawn(30, dtype), drawn(30, dtype, 1)
    imports_alike(lambda x, y: [f(x, y) for f in binary] + [f(x) for f in unary], x, y)


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("dtype", EVERY)
def test_conversions(dtype):
    x = edge_pairs(dtype)[0] if dtype in INTEGERS + FLOATS else drawn(9, dtype)
    imports_alike(lambda x: [lax.convert_element_type(x, to) for to in EVERY], x)


def test_bitcasts_and_small_types():
    def f(x):
        same = [lax.bitcast_convert_type(x, to) for to in ("uint8", "int16", "uint32")]
        tiny = [
            x.astype(to).astype(x.dtype) for to in (jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int4)
        ]
        return same, tiny, lax.bitcast_convert_type(x, "uint64")

    imports_alike(f, drawn((5, 2), "float32") * 3)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "bfloat16", "float32", "complex64"])
def test_rearrangements(dtype):
    def f(x, i):
        return [
            x.transpose(2, 0, 1).reshape(10, 6)[::-1, 1::2],
            lax.pad(x, x[0, 0, 0], [(1, -1, 2), (-3, 2, 1), (0, 0, 0)]),
            lax.pad(x[:0], x[0, 0, 0], [(1, 1, 1), (-4, 0, 0), (0, 0, 0)]),
            jnp.concatenate([x, x[:, :0], x[:, :1]], 1),
            [lax.dynamic_slice(x, (k, k, -k), (2, 1, 3)) for k in (i, 7 * i)],
            [lax.dynamic_update_slice(x, x[:2, 1:, 3:], (k, k, k)) for k in (i, -9 * i)],
            jnp.broadcast_to(x[:, :1], (2, 3, 6, 5)),
            lax.select_n(i, x, x[::-1], x),
            jnp.tril(x),
        ]

    imports_alike(f, drawn((3, 4, 5), dtype), np.int32(1))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex128"])
def test_reductions_and_sorts(dtype):
    def f(x):
        found = [x.sum((0, 2)), x.max(1), x.min(), x.any(2), x[:, :3].prod(1), x[:0].sum(0)]
        found += [jnp.sort(x, 1), jnp.argsort(x, descending=True), jnp.cumsum(x, 1)]
        if dtype not in ("bool", "complex128"):
            found += [x.argmax(2), x.argmin(), lax.cummax(x, 2, reverse=True)]
            found += [lax.top_k(x, 3), lax.top_k(x, 40), lax.sort((x[0], x[1], x[2]), num_keys=2)]
        return found

    imports_alike(f, drawn((3, 6, 45), dtype), looser=4)


@pytest.mark.parametrize(
    ("dtype", "count"), [("float8_e4m3fn", 64), ("bfloat16", 4096), ("float16", 8192)]
)
def test_totals_in_narrow_floats_keep_growing(dtype, count):
    def f(x):
        window = lax.reduce_window(x, x.dtype.type(0), lax.add, (count,), (1,), "VALID")
        return lax.cumsum(x)[-1], lax.reduce_sum(x, (0,)), lax.dot(x, x), window[0]

    x = np.ones(count, jnp.dtype(dtype))
    assert [float(total) for total in mj.compile(jax.jit(f).lower(x)).main(x)] == [count] * 4


def test_nans_sort_last_and_win_searches():
    x = np.float32([1, np.nan, -0.0, 0, -np.inf, 7, np.nan, 7])
    imports_alike(
        lambda x: (
            jnp.argsort(x),
            x.argmax(),
            x[2:6].argmin(),
            lax.top_k(x, 5),
            lax.approx_max_k(x[3:6], 2),
        ),
        x,
    )


@pytest.mark.parametrize("padding", ["VALID", "SAME", [(0, 0), (2, 1), (0, 3)]])
def test_windows_and_their_gradients(padding):
    def pooled(x, start, combine, **more):
        return lax.reduce_window(x, start, combine, (1, 3, 2), (1, 2, 1), padding, **more)

    def f(x):
        dilated = pooled(x, 0.0, lax.add, base_dilation=(1, 2, 1), window_dilation=(1, 1, 3))
        pools = [(-np.inf, lax.max), (0.0, lax.add)]
        return dilated, [
            jax.value_and_grad(lambda x, p=p: (pooled(x, *p) ** 2).sum())(x) for p in pools
        ]

    imports_alike(f, drawn((2, 9, 8), "float32"))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", *FLOATS, "complex64"])
def test_products(dtype):
    def f(a, b):
        wide = jnp.result_type(a, "float32")
        return [
            jnp.einsum("bij,bjk->kbi", a, b),
            jnp.einsum("bij,cjk->bick", a, b),
            jnp.einsum("bij,bjk->", a, b, preferred_element_type=wide),
            jnp.outer(a[0, 0], b[0, 0]),
            a[:, :, :0] @ b[:, :0],
        ]

    imports_alike(f, drawn((2, 5, 19), dtype), drawn((2, 19, 7), dtype, 1), looser=4)


@pytest.mark.parametrize(
    "layout", [("NCHW", "OIHW", "NCHW"), ("NHWC", "HWIO", "NHWC"), ("CWNH", "IHOW", "HCNW")]
)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"feature_group_count": 2, "rhs_dilation": (2, 1)},
        {"feature_group_count": 4, "lhs_dilation": (1, 2)},
        {"batch_group_count": 2},
    ],
)
def test_convolutions_and_their_gradients(layout, settings):
    def convolved(x, w):
        return lax.conv_general_dilated(
            x, w, (2, 1), [(1, 2), (-1, 1)], dimension_numbers=layout, **settings
        )

    def f(x, w):
        y, pullback = jax.vjp(convolved, x, w)
        return y, pullback(y)

    image = {"N": 2, "C": 4, "H": 9, "W": 7}
    kernel = {"O": 8, "I": 4 // settings.get("feature_group_count", 1), "H": 3, "W": 2}
    x, w = (
        drawn([sizes[c] for c in axes], "float32")
        for sizes, axes in zip((image, kernel), layout[:2], strict=True)
    )
    imports_alike(f, x, w)


@pytest.mark.parametrize("index_type", ["int32", "uint8", "int64"])
def test_gathers_and_scatters(index_type):
    def f(x, i):
        rows = jax.vmap(
            lambda row, k: (row[k], row.at[k].add(1), lax.dynamic_slice(row, (k, k), (2, 2)))
        )
        return [
            [x.at[i].get(mode=mode) for mode in ("clip", "fill")],
            x[i[:, None], :, i],
            x.at[i].add(x[0]),
            x.at[:, i, 1].max(0.5, mode="drop"),
            x.at[i[1], 1:3].set(7),
            rows(x, i),
            jnp.take_along_axis(x, jnp.argsort(x), -1),
            jax.grad(lambda x: (x[i] ** 2).sum())(x),
            jax.ops.segment_sum(x, i, 3),
        ]

    imports_alike(f, drawn((5, 4, 3), "float32"), np.array([1, 0, 9, 1, -2]).astype(index_type))


def test_control_flow():
    def f(x, n):
        def step(carry, row):
            carry = lax.cond(row[0] > 0, lambda c: c + row, lambda c: c[::-1] * 2, carry)
            return carry, carry.sum()

        branches = [jnp.sin, jnp.cos, lambda x: x * n]
        return [
            lax.scan(step, x[0], x, reverse=True),
            [lax.fori_loop(2, end, lambda i, y: y.at[i].mul(y[i - 1]), x) for end in (n, -n)],
            lax.while_loop(lambda y: abs(y).max() > 0.1, lambda y: y / 2, x),
            [lax.switch(k, branches, x) for k in (n - 4, n, -n)],
            jax.grad(lambda x: lax.scan(step, x[0], x)[1].sum())(x),
            lax.associative_scan(jnp.maximum, lax.optimization_barrier(x)),
        ]

    imports_alike(f, drawn((7, 3), "float64"), np.int32(5))


@pytest.mark.parametrize("algorithm", list(lax.RandomAlgorithm))
def test_random_bits_are_those_of_xla(algorithm):
    def f(state):
        shapes = [(), (7,), (5, 7), (3, 4, 5)]
        return [lax.rng_bit_generator(state, s, t, algorithm) for s in shapes for t in UNSIGNED]

    imports_alike(f, np.uint32([1, 2**31, 2**32 - 2, 2**32 - 1]))


def test_random_numbers_are_those_of_jax():
    def f(data):
        a, b = jax.random.split(jax.random.wrap_key_data(data))
        return [
            jax.random.normal(a, (9, 11), "float32"),
            jax.random.uniform(b, (50,)),
            jax.random.randint(a, (20,), 0, 100),
            jax.random.permutation(b, 30),
            jax.random.categorical(a, jnp.arange(4.0), shape=(9,)),
            jax.random.gamma(b, 2.0, (5,)),
        ]

    imports_alike(f, np.uint32([0, 42]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fourier_transforms(dtype):
    def f(x):
        fft = jnp.fft
        return (
            fft.fft(x),
            fft.ifftn(x),
            fft.rfft2(x),
            fft.irfft2(fft.rfft2(x), (5, 9)),
            fft.irfft(x, 7),
        )

    imports_alike(f, drawn((3, 5, 9), dtype))


# On two cores, XLA can deadlock over several stacks of large matrices.
@pytest.mark.parametrize(("count", "size"), [(2, 3), (1, 40)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_factorisations(dtype, count, size):
    def f(a):
        linalg, positive = jnp.linalg, a @ a.mT.conj() + size * jnp.eye(size, dtype=a.dtype)
        (values, vectors), (u, s, vh) = linalg.eigh(positive), linalg.svd(a[:, 1:], False)
        sides = [
            lax.linalg.triangular_solve(
                positive, a, left_side=k, lower=k, transpose_a=True, conjugate_a=k
            )
            for k in (True, False)
        ]
        return [
            linalg.solve(positive, a),
            linalg.slogdet(positive),
            linalg.cholesky(positive),
            sides,
            linalg.cholesky(-positive),
            linalg.qr(a[:, 1:]),
            linalg.qr(a[..., 1:], "complete"),
            values,
            vectors * values[:, None] @ vectors.mT.conj(),
            u * s[:, None] @ vh,
            linalg.svdvals(a),
            [lax.linalg.lu(part) for part in (a[:, 1:], a[..., 1:])],
            lax.linalg.tridiagonal_solve(
                a[:, 0, :3].at[:, 0].set(0), a[:, 1, :3], a[:, 2, :3].at[:, -1].set(0), a[:, :3]
            ),
            jnp.sort(abs(linalg.eigvals(a))),
        ]

    imports_alike(f, drawn((count, size, size), dtype), looser=300)


@pytest.mark.parametrize("narrow", ["float16", "bfloat16"])
def test_a_product_is_narrowed_last(narrow):
    a, b = np.float32([[1e5, 1e5], [1.001, -1]]), np.float32([[1e-5, 1000], [1e-5, 1000]])
    imports_alike(lambda a, b: lax.dot(a, b, preferred_element_type=narrow), a, b)


def test_special_functions_where_xla_is_no_oracle():
    from scipy import special as exact

    def imported(function, x):
        with jax.enable_x64():
            return mj.compile(jax.jit(function).lower(x)).main(x)

    near_zeros = np.add.outer([1, 2], [0, 1e-9, -1e-5, 0.1, 0.24, -0.24, 0.26, -0.3]).ravel()
    expected = [float(mpmath.loggamma(x)) for x in near_zeros]
    np.testing.assert_allclose(imported(lax.lgamma, near_zeros), expected, 1e-13)
    x = np.array([-0.5, -10.5, -20.25, -1000.75, 3])
    found = imported(lambda x: special.polygamma(1, x), x)
    np.testing.assert_allclose(found, exact.polygamma(1, x), 1e-12)


def test_singular_values_of_any_number_of_matrices():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 4, 3"), "float32")
    exported = jax.export.export(jax.jit(lambda a: jnp.linalg.svd(a, compute_uv=False)))(shape)
    a = drawn((5, 4, 3), "float32")
    np.testing.assert_allclose(mj.compile(exported).main(a), np.linalg.svdvals(a), 1e-4)
