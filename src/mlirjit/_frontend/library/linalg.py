"""`np.linalg`, on the factorisations of dialect/ArrayOps.td. As NumPy does, it works in doubles."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.library import reductions
from mlirjit._frontend.library.prelude import (
    array_op,
    axes_of,
    constant,
    inexact,
    integer,
    is_constant,
    is_differentiated,
    is_sequence,
    reduced_shape,
    refuse,
    require_choice,
    require_rank,
    reshaped,
    unwrapped,
)
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.ops.registry import intrinsic, overload
from mlirjit._frontend.values.arrays import Array

_results: Any = np.linalg._linalg
_euclidean_norm = intrinsic(reductions.euclidean_norm)


@intrinsic
def real_if(builder: Builder, array: Array, is_real: Any) -> Array:
    """The complex array, which Python gets as a real one if that holds, as it would from NumPy."""
    marked = copy.copy(array.stored())
    marked.is_real = truth(builder, is_real)
    return marked


def _types(a: Any, b: Any) -> Any:
    """The dtype of the results, and the one to work in."""
    if np.float16 in (a.dtype, b.dtype):
        refuse("np.linalg does not take float16", "convert it with .astype(np.float32)")
    dtype = np.result_type(inexact(a.dtype), inexact(b.dtype))
    return dtype, np.result_type(dtype, float)


def _matrices(a: Any, is_square: Any) -> Any:
    a = np.asarray(a)
    require_rank("a matrix", a, 2)
    if is_square and a.shape[-1] != a.shape[-2]:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    dtype, wide = _types(a, a)
    return a.astype(wide, copy=False), dtype


def _real(dtype: Any) -> Any:
    return np.finfo(dtype).dtype


def _adjoint(a: Any) -> Any:
    return a.conj().mT


def require_zero(status: Any, message: Any) -> None:
    for at in np.ndindex(status.shape):
        if status[at] != 0:
            raise LinAlgError(message)


def _factorized(a: Any) -> Any:
    factors = np.empty((*a.shape[:-1], a.shape[-2]), a.dtype).mT
    pivots = np.empty(a.shape[:-1], np.int32)
    array_op("lu", (a,), (factors, pivots))
    return factors, pivots


def has_zero_on_diagonal(a: Any) -> Any:
    is_found = False
    for at in np.ndindex(a.shape[:-1]):
        is_found |= a[(*at, at[-1])] == 0
    return is_found


def _stacked(a: Any, batch: Any, rank: Any) -> Any:
    """With these axes before its last ones."""
    return np.broadcast_to(a, (*batch, *a.shape[-rank:])) if batch else a


def _solution(a: Any, right: Any) -> Any:
    if is_differentiated() and a.dtype.kind == "c":
        # The factorisation has a rule only for real numbers, so the two parts are its unknowns.
        upper, lower = np.concatenate((a.real, -a.imag), -1), np.concatenate((a.imag, a.real), -1)
        both = _by_factors(
            np.concatenate((upper, lower), -2), np.concatenate((right.real, right.imag), -2)
        )
        return both[..., : a.shape[-1], :] + 1j * both[..., a.shape[-1] :, :]
    return _by_factors(a, right)


def _by_factors(a: Any, right: Any) -> Any:
    factors, pivots = _factorized(a)
    if has_zero_on_diagonal(factors):
        raise LinAlgError("Singular matrix")
    batch = np.broadcast_shapes(a.shape[:-2], right.shape[:-2])
    # The two sizes are equal, and either may be the one that is known while compiling.
    size = right.shape[-2] if is_constant(right.shape[-2]) else a.shape[-2]
    result = np.empty((*batch, size, right.shape[-1]), a.dtype)
    inputs = _stacked(a, batch, 2), _stacked(factors, batch, 2), _stacked(pivots, batch, 1)
    array_op("solve", (*inputs, _stacked(right, batch, 2)), (result,))
    return result


@overload(np.linalg.solve, checks=False)
def _solve(a: Any, b: Any) -> Any:
    b = np.asarray(b)
    require_rank("b", b, 1)
    dtype, wide = _types(np.asarray(a), b)
    a, right = _matrices(a, True)[0], b[:, None] if b.ndim == 1 else b
    if right.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: b has {right.shape[-2]} rows, but the matrix has {a.shape[-1]}")
    result = _solution(a.astype(wide, copy=False), right.astype(wide, copy=False))
    return (result[..., 0] if b.ndim == 1 else result).astype(dtype, copy=False)


@overload(np.linalg.inv, checks=False)
def _inv(a: Any) -> Any:
    a, dtype = _matrices(a, True)
    return _solution(a, np.eye(a.shape[-2], dtype=a.dtype)).astype(dtype, copy=False)


def _sign_and_logarithm(factors: Any, pivots: Any) -> Any:
    sign, logarithm = factors.dtype.type(1), np.float64(0)
    for i in range(len(pivots)):
        sign *= np.sign(factors[i, i]) * (1 if pivots[i] == i + 1 else -1)
        logarithm += np.log(np.abs(factors[i, i]))
    return (factors.dtype.type(0) if logarithm == -np.inf else sign), logarithm


@overload(np.linalg.slogdet, checks=False)
def _slogdet(a: Any) -> Any:
    a, dtype = _matrices(a, True)
    factors, pivots = _factorized(a)
    signs, logarithms = np.empty(a.shape[:-2], dtype), np.empty(a.shape[:-2], _real(dtype))
    for at in np.ndindex(signs.shape):
        signs[at], logarithms[at] = _sign_and_logarithm(factors[at], pivots[at])
    return _results.SlogdetResult(unwrapped(signs), unwrapped(logarithms))


def _determinant(factors: Any, pivots: Any) -> Any:
    product, is_safe = factors.dtype.type(1), True
    for i in range(len(pivots)):
        product *= factors[i, i] if pivots[i] == i + 1 else -factors[i, i]
        is_safe &= 1e-290 < np.abs(product.real) + np.abs(product.imag) < 1e290
    if is_safe:
        return product
    # A partial product has left the range of a double, though the whole may not.
    sign, logarithm = _sign_and_logarithm(factors, pivots)
    return sign * np.exp(logarithm)


def _by_cofactors(a: Any) -> Any:
    """Unlike the factors, this has a derivative where the matrix is singular."""
    if len(a) == 2:
        return a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    total = a.dtype.type(0)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        total += a[0, i] * (a[1, j] * a[2, k] - a[1, k] * a[2, j])
    return total


@overload(np.linalg.det, checks=False)
def _det(a: Any) -> Any:
    a, dtype = _matrices(a, True)
    result = np.empty(a.shape[:-2], dtype)
    if is_differentiated() and 2 <= a.shape[-1] <= 3:
        for at in np.ndindex(result.shape):
            result[at] = _by_cofactors(a[at])
        return unwrapped(result)
    factors, pivots = _factorized(a)
    for at in np.ndindex(result.shape):
        result[at] = _determinant(factors[at], pivots[at])
    return unwrapped(result)


def cholesky_factor(a: Any, is_upper: Any) -> Any:
    # The upper triangle of a Hermitian matrix is the lower one of its transpose.
    factor, status = np.empty(a.shape, a.dtype), np.empty(a.shape[:-2], np.int32)
    if is_upper:
        array_op("cholesky", (a.mT,), (factor.mT, status))
    else:
        array_op("cholesky", (a,), (factor, status))
    require_zero(status, "Matrix is not positive definite")
    return factor


@overload(np.linalg.cholesky, checks=False)
def _cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a, dtype = _matrices(a, True)
    return cholesky_factor(a, upper).astype(dtype, copy=False)


@overload(np.linalg.qr)
def _qr(a: Any, mode: Any = "reduced") -> Any:
    require_choice("mode", mode, "reduced", "complete", "r")
    a, dtype = _matrices(a, False)
    batch, (m, n) = a.shape[:-2], a.shape[-2:]
    inner = m if mode == "complete" else min(m, n)
    r = np.empty((*batch, inner, n), a.dtype)
    if mode == "r":
        array_op("qr", (a,), (r,))
        return r.astype(dtype, copy=False)
    q = np.empty((*batch, m, inner), a.dtype)
    array_op("qr", (a,), (r, q))
    return _results.QRResult(q.astype(dtype, copy=False), r.astype(dtype, copy=False))


def _hermitian_eigen(a: Any, triangle: Any, has_vectors: Any) -> Any:
    require_choice("UPLO", triangle, "L", "U", "l", "u")
    a, dtype = _matrices(a, True)
    values, status = np.empty(a.shape[:-1]), np.empty(a.shape[:-2], np.int32)
    vectors = (np.empty(a.shape, a.dtype),) if has_vectors else ()
    array_op("eigh", (a,), (values, status, *vectors), upper=triangle in "Uu")
    require_zero(status, "Eigenvalues did not converge")
    values = values.astype(_real(dtype), copy=False)
    return _results.EighResult(values, vectors[0].astype(dtype, copy=False)) if vectors else values


@overload(np.linalg.eigh, checks=False)
def _eigh(a: Any, UPLO: Any = "L") -> Any:
    return _hermitian_eigen(a, UPLO, True)


@overload(np.linalg.eigvalsh, checks=False)
def _eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return _hermitian_eigen(a, UPLO, False)


# Later releases of NumPy always give complex eigenvalues.
NARROWS_EIGENVALUES = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"


def _eigen(a: Any, has_vectors: Any) -> Any:
    a, dtype = _matrices(a, True)
    if not np.isfinite(a).all():
        raise LinAlgError("Array must not contain infs or NaNs")
    values, status = np.empty(a.shape[:-1], complex), np.empty(a.shape[:-2], np.int32)
    vectors = (np.empty(a.shape, complex),) if has_vectors else ()
    array_op("eig", (a,), (values, status, *vectors))
    require_zero(status, "Eigenvalues did not converge")
    is_real = NARROWS_EIGENVALUES and dtype.kind == "f" and np.all(values.imag == 0)
    dtype = np.result_type(dtype, np.complex64)
    values = real_if(values.astype(dtype, copy=False), is_real)
    if not vectors:
        return values
    return _results.EigResult(values, real_if(vectors[0].astype(dtype, copy=False), is_real))


@overload(np.linalg.eig, checks=False)
def _eig(a: Any) -> Any:
    return _eigen(a, True)


@overload(np.linalg.eigvals, checks=False)
def _eigvals(a: Any) -> Any:
    return _eigen(a, False)


@overload(np.linalg.svd, checks=False)
def _svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    a, dtype = _matrices(a, False)
    if hermitian:
        a = np.tril(a) + _adjoint(np.tril(a, -1))
    batch, (m, n) = a.shape[:-2], a.shape[-2:]
    values, status = np.empty((*batch, min(m, n))), np.empty(batch, np.int32)
    vectors: Any = ()
    if constant(compute_uv, "compute_uv"):
        left, right = (m, n) if full_matrices else (min(m, n), min(m, n))
        vectors = np.empty((*batch, m, left), a.dtype), np.empty((*batch, right, n), a.dtype)
    array_op("svd", (a,), (values, status, *vectors))
    require_zero(status, "SVD did not converge")
    values = values.astype(_real(dtype), copy=False)
    if not vectors:
        return values
    u, vh = vectors
    return _results.SVDResult(u.astype(dtype, copy=False), values, vh.astype(dtype, copy=False))


@overload(np.linalg.svdvals)
def _svdvals(x: Any, /) -> Any:
    return np.linalg.svd(x, compute_uv=False)


def _counts_as_rank(values: Any, ratio: Any) -> Any:
    return values > np.asarray(ratio)[..., None] * values.max(-1, keepdims=True, initial=0)


def back_substituted(a: Any, right: Any, is_upper: Any, is_unit: Any) -> Any:
    result = np.empty(right.shape, a.dtype)
    array_op("triangular_solve", (a, right), (result,), upper=is_upper, unit_diagonal=is_unit)
    return result


def _pseudoinverse(a: Any, ratio: Any) -> Any:
    if is_differentiated() and np.all(_counts_as_rank(np.linalg.svdvals(a), ratio)):
        # Singular vectors have no derivative where their values are equal, but Q and R do.
        is_tall = a.shape[-2] >= a.shape[-1]
        q, r = np.linalg.qr(a.copy() if is_tall else _adjoint(a).copy())
        inverse = back_substituted(r, _adjoint(q), True, False)
        return inverse if is_tall else _adjoint(inverse).copy()
    u, values, vh = np.linalg.svd(a, False)
    inverses = np.where(_counts_as_rank(values, ratio), 1 / values, 0)
    return _adjoint(vh) @ (inverses[..., None] * _adjoint(u))


@overload(np.linalg.pinv)
def _pinv(a: Any, rcond: Any = None, hermitian: Any = False, *, rtol: Any = ...) -> Any:
    a, dtype = _matrices(a, False)
    if hermitian:
        a = np.tril(a) + _adjoint(np.tril(a, -1))
    ratio = rcond if rcond is not None else 1e-15 if rtol is ... else rtol
    ratio = max(a.shape[-2:]) * np.finfo(dtype).eps if ratio is None else ratio
    return _pseudoinverse(a, ratio).astype(dtype, copy=False)


@overload(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    require_rank("a", a, 2, 2)
    require_rank("b", b, 1, 2)
    (m, n), (dtype, wide) = a.shape, _types(a, b)
    if len(b) != m:
        raise LinAlgError("Incompatible dimensions")
    a, right = (
        a.astype(wide, copy=False),
        (b[:, None] if b.ndim == 1 else b).astype(wide, copy=False),
    )
    epsilon = np.finfo(float).eps
    ratio = epsilon * max(m, n) if rcond is None else rcond if 0 < rcond < 1 else epsilon / 2
    if is_differentiated() or m < n:
        values = np.linalg.svdvals(a)
        x = _pseudoinverse(a, ratio) @ right
        squares = (np.abs(right - a @ x) ** 2).sum(0)
    else:
        # One factorisation leaves a square problem, and the residuals below it.
        both: Any = np.linalg.qr(np.concatenate((a, right), 1), "r")
        r, top = both[:n, :n], both[:n, n:]
        values, squares = np.linalg.svdvals(r), (np.abs(both[n:, n:]) ** 2).sum(0)
        is_regular = np.all(_counts_as_rank(values, ratio))
        x = back_substituted(r, top, True, False) if is_regular else _pseudoinverse(r, ratio) @ top
    rank, real = np.int32(_counts_as_rank(values, ratio).sum()), _real(dtype)
    residuals = squares[: len(squares) if rank == n and m > n else 0].astype(real)
    return (x[:, 0] if b.ndim == 1 else x).astype(dtype), residuals, rank, values.astype(real)


@overload(np.linalg.matrix_rank)
def _matrix_rank(A: Any, tol: Any = None, hermitian: Any = False, *, rtol: Any = None) -> Any:
    a = np.asarray(A)
    if a.ndim < 2:
        return int(np.any(a != 0))
    values = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return (values > np.asarray(tol)[..., None]).sum(-1)
    ratio = max(a.shape[-2:]) * np.finfo(values.dtype).eps if rtol is None else rtol
    return _counts_as_rank(values, ratio).sum(-1)


@overload(np.linalg.matrix_power)
def _matrix_power(a: Any, n: Any) -> Any:
    square, count = np.asarray(a), integer(n, "the exponent")
    require_rank("a matrix", square, 2)
    if square.shape[-1] != square.shape[-2]:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    if count < 0:
        if square.dtype.kind not in "fc" and not is_constant(count):
            raise TypeError(
                "a negative power of an integer matrix is one of floats; convert it first"
            )
        square, count = np.linalg.inv(square), -count
    if count == 0:
        return np.full(square.shape, np.eye(square.shape[-1], dtype=square.dtype))
    if count == 1:
        return square
    square = square.copy()
    while count & 1 == 0:
        square, count = square @ square, count >> 1
    result = square
    while count > 1:
        square, count = square @ square, count >> 1
        if count & 1:
            result = result @ square
    return result


@overload(np.linalg.multi_dot)
def _multi_dot(arrays: Any) -> Any:
    if not is_sequence(arrays) or len(arrays) < 2:
        refuse("multi_dot() takes a tuple or a list of at least two arrays")
    # From the end that is a vector, if there is one.
    if np.ndim(arrays[-1]) == 1 and len(arrays) > 2:
        return np.dot(arrays[0], np.linalg.multi_dot(arrays[1:]))
    return np.dot(np.linalg.multi_dot(arrays[:-1]) if len(arrays) > 2 else arrays[0], arrays[-1])


def _vector_norm(sizes: Any, order: Any, axis: Any) -> Any:
    if order == np.inf:
        return sizes.max(axis, initial=0)
    if order == -np.inf:
        return sizes.min(axis)
    if order == 0:
        return (sizes != 0).astype(sizes.dtype).sum(axis)
    if order == 1:
        return sizes.sum(axis)
    power = sizes.dtype.type(order)
    return (sizes**power).sum(axis) ** (1 / power)


def _matrix_norm(x: Any, order: Any) -> Any:
    if order == "nuc":
        return np.linalg.svdvals(x).sum(-1)
    if isinstance(order, str):
        refuse("a matrix's norm goes by a number, by 'fro' or by 'nuc'")
    if abs(order) == 2:
        sizes = np.linalg.svdvals(x)
    elif abs(order) == 1:
        sizes = np.abs(x).sum(-2)
    elif abs(order) == np.inf:
        sizes = np.abs(x).sum(-1)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return sizes.max(-1, initial=0) if order > 0 else sizes.min(-1)


@overload(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = np.asarray(x)
    axes = axes_of(axis, x.ndim)
    if ord is None or (len(axes) == 2 and ord in ("fro", "f")):
        return _euclidean_norm(x, axis, keepdims)
    if not 1 <= len(axes) <= 2 or (len(axes) == 1 and isinstance(ord, str)):
        refuse("a norm of this order is for a matrix, or with a number for a vector too")
    x = x.astype(inexact(x.dtype), copy=False)
    if len(axes) == 2:
        result = _matrix_norm(np.moveaxis(x, axes, (-2, -1)), ord)
    elif ord == 2:
        result = _euclidean_norm(x, axes, False)
    else:
        result = _vector_norm(np.abs(x), ord, axes)
    return unwrapped(reshaped(result, reduced_shape(x, axis, keepdims)))


@overload(np.linalg.matrix_norm)
def _linalg_matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@overload(np.linalg.vector_norm)
def _linalg_vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    x = np.asarray(x)
    result = _vector_norm(np.abs(x.astype(inexact(x.dtype), copy=False)), ord, axis)
    return unwrapped(reshaped(result, reduced_shape(x, axis, keepdims)))


@overload(np.linalg.cond)
def _cond(x: Any, p: Any = None) -> Any:
    a, dtype = _matrices(x, not (p is None or p in (2, -2)))
    if a.shape[-1] == 0 or a.shape[-2] == 0:
        raise LinAlgError("cond is not defined on empty arrays")
    if p is None or p in (2, -2):
        values = np.linalg.svdvals(a)
        largest, least = values[..., 0], values[..., -1]
        ratio = least / largest if p == -2 else largest / least
    else:
        factors, pivots = _factorized(a)
        inverse, unit = np.empty(a.shape, a.dtype), np.eye(a.shape[-1], dtype=a.dtype)
        array_op("solve", (a, factors, pivots, _stacked(unit, a.shape[:-2], 2)), (inverse,))
        ratio = np.linalg.norm(a, p, (-2, -1)) * np.linalg.norm(inverse, p, (-2, -1))
    # A singular matrix has given a NaN of its own.
    is_singular = np.isnan(ratio) & ~np.isnan(a).any((-2, -1))
    return unwrapped(np.where(is_singular, np.inf, ratio).astype(_real(dtype)))
