"""SciPy's linear solvers, Cholesky factors and inverse.

As there, small integers and halves become singles. `solve` and `inv` then call `np.linalg`'s.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg
from numpy.linalg import LinAlgError

from mlirjit._frontend.library.linalg import back_substituted, cholesky_factor, has_zero_on_diagonal
from mlirjit._frontend.library.prelude import require_choice, require_rank, while_compiling
from mlirjit._frontend.ops.registry import overload


@while_compiling
def _lapack_type(*dtypes: Any) -> Any:
    """Small integers and halves become singles."""
    return np.result_type(np.float32, *dtypes)


def _square(a: Any, dtype: Any, check_finite: Any) -> Any:
    a = np.asarray_chkfinite(a) if check_finite else np.asarray(a)
    require_rank("the matrix", a, 2)
    if a.shape[-1] != a.shape[-2]:
        raise ValueError("expected square matrix")
    return a.astype(dtype, copy=False)


def _system(a: Any, b: Any, check_finite: Any) -> Any:
    b = np.asarray_chkfinite(b) if check_finite else np.asarray(b)
    require_rank("b", b, 1)
    a = _square(a, _lapack_type(np.asarray(a).dtype, b.dtype), check_finite)
    right = (b[:, None] if b.ndim == 1 else b).astype(a.dtype, copy=False)
    if right.shape[-2] != a.shape[-1]:
        raise ValueError(f"b has {right.shape[-2]} rows, but the matrix has {a.shape[-1]}")
    if a.ndim == right.ndim == 2:
        return a, right
    batch = np.broadcast_shapes(a.shape[:-2], right.shape[:-2])
    return np.broadcast_to(a, batch + a.shape[-2:]), np.broadcast_to(
        right, batch + right.shape[-2:]
    )


def _solved(a: Any, right: Any, is_lower: Any, is_unit: Any) -> Any:
    """Each flag may be known only when the program runs."""
    if is_unit:
        return (
            back_substituted(a, right, False, True)
            if is_lower
            else back_substituted(a, right, True, True)
        )
    return (
        back_substituted(a, right, False, False)
        if is_lower
        else back_substituted(a, right, True, False)
    )


@overload(scipy.linalg.solve_triangular, checks=False)
def _solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    require_choice("trans", trans, 0, 1, 2, "N", "T", "C")
    a, right = _system(a, b, check_finite)
    if not unit_diagonal and has_zero_on_diagonal(a):
        raise LinAlgError("singular matrix: there is a zero on its diagonal")
    if trans not in (0, "N"):
        a, lower = a.mT if trans in (1, "T") else a.conj().mT, not lower
    result = _solved(a, right, lower, unit_diagonal)
    return result[..., 0] if np.ndim(b) == 1 else result


@overload(scipy.linalg.cho_solve, checks=False)
def _cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    factor, lower = c_and_lower
    a, right = _system(factor, b, check_finite)
    if lower:
        result = back_substituted(
            a.conj().mT, back_substituted(a, right, False, False), True, False
        )
    else:
        result = back_substituted(
            a, back_substituted(a.conj().mT, right, False, False), True, False
        )
    return result[..., 0] if np.ndim(b) == 1 else result


@overload(scipy.linalg.cholesky, checks=False)
def _cholesky(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    return cholesky_factor(_square(a, _lapack_type(np.asarray(a).dtype), check_finite), not lower)


@overload(scipy.linalg.cho_factor, checks=False)
def _cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    factor = scipy.linalg.cholesky(a, lower, False, check_finite)
    # As there, the other triangle is left as it was.
    return factor + (np.triu(a, 1) if lower else np.tril(a, -1)).astype(factor.dtype), lower


@overload(scipy.linalg.solve, checks=False)
def _solve(a: Any, b: Any, *, check_finite: Any = True) -> Any:
    a, right = _system(a, b, check_finite)
    result = np.linalg.solve(a, right)
    return result[..., 0] if np.ndim(b) == 1 else result


@overload(scipy.linalg.inv, checks=False)
def _inv(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.inv(_square(a, _lapack_type(np.asarray(a).dtype), check_finite))
