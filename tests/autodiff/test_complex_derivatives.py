"""Complex arguments and results, by JAX's conventions."""

import cmath

import numpy as np
import pytest
from beside_jax import matches_jax
from helpers import random

import mlirjit as mj

Z, V = (random(5, seed=k) + 1j * random(5, seed=k + 1) for k in (0, 2))
NAMES = """exp log sqrt sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh
log1p expm1 log10 square reciprocal"""


@pytest.mark.parametrize("name", NAMES.split())
def test_holomorphic_functions(name):
    function, step = getattr(np, name), 1e-6
    expected = (function(Z + step) - function(Z - step)) / (2 * step)
    np.testing.assert_allclose(mj.vmap(mj.grad(function, holomorphic=True))(Z), expected, 1e-7)


def mixed(xp):
    def f(z, x):
        spectrum = xp.fft.fft(z * x) / (2 + z**2)
        return xp.abs(spectrum) * xp.angle(z) + xp.conj(z) ** 1.5 * z.imag + (z @ z) ** z.real

    return f


def test_the_gradient_of_a_real_loss():
    def make(t, xp):
        f = mixed(xp)
        return t.value_and_grad(lambda z, x: xp.sum(xp.abs(f(z, x)) ** 2), (0, 1))

    matches_jax(make, Z, V.real)
    assert mj.grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 - 8j)


def test_jvp_and_vjp():
    matches_jax(lambda t, xp: lambda z, x, v: t.jvp(mixed(xp), (z, x), (v, x)), Z, V.real, V)
    matches_jax(lambda t, xp: lambda z, x, v: t.vjp(mixed(xp), z, x)[1](v), Z, V.real, V)


def test_jacobians():
    matches_jax(lambda t, xp: t.jacfwd(mixed(xp), 1), Z, V.real)
    matches_jax(lambda t, xp: t.jacrev(lambda z: xp.abs(z * z[0])), Z)
    for mode in ("jacfwd", "jacrev", "hessian"):
        matches_jax(
            lambda t, xp, mode=mode: getattr(t, mode)(lambda z: xp.sin(z) * z[0], holomorphic=True),
            Z,
        )


def test_single_precision_and_matrices():
    def make(t, xp):
        return t.grad(lambda a, z: xp.linalg.norm(a @ a.conj().T @ z), (0, 1))

    matches_jax(make, np.outer(Z, V).astype(np.complex64), Z.astype(np.complex64), rtol=1e-5)


def test_a_linear_solve():
    def make(t, xp):
        return t.grad(
            lambda a, z: xp.sum(xp.abs(xp.linalg.solve(a, z) + xp.linalg.inv(a)[0])), (0, 1)
        )

    matches_jax(make, np.outer(Z, V) + 3 * np.eye(5), Z)


def test_a_loop_of_python_numbers():
    def orbit(c):
        z = 0j
        for _ in range(6):
            z = z * z + cmath.sin(c)
        return z

    c, step = 0.1 + 0.3j, 1e-6
    expected = (orbit(c + step) - orbit(c - step)) / (2 * step)
    assert mj.grad(orbit, holomorphic=True)(c) == pytest.approx(expected)
    assert mj.check_grad(orbit, c)


def test_what_has_no_single_derivative_is_refused():
    with pytest.raises(TypeError, match="holomorphic"):
        mj.grad(lambda z: z * z)(1j)
    with pytest.raises(TypeError, match="holomorphic"):
        mj.grad(lambda x: x * x, holomorphic=True)(1.0)
    with pytest.raises(TypeError, match="holomorphic"):
        mj.jacobian(lambda z: z * z)(Z)
