"""NumPy's distributions of one number, as methods of `Generator` and of `RandomState`."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import refuse, require_choice, while_compiling, write_out
from mlirjit._frontend.library.random import legacy
from mlirjit._frontend.library.random.drawing import (
    binomial_cache,
    draw,
    is_legacy,
    method,
    non_negative,
    positive,
    probability,
    real,
    refuse_if,
    sample,
    shape_for,
    uniform,
    whole,
)
from mlirjit._values.generators import RANDOM_STATE

# A larger mean could give a count that does not fit in 64 bits.
_LARGEST_MEAN = 2.0**63 - 10 * 2.0**31.5

_legacy_algorithm = while_compiling(lambda name: getattr(legacy, name, None))


def one_of(stream: Any, name: Any, dtype: Any, *parameters: Any) -> Any:
    if is_legacy(stream) and _legacy_algorithm(name) is not None:
        return _legacy_algorithm(name)(stream, *parameters)
    return draw(stream, "random.normal" if name == "standard_normal" else name, dtype, *parameters)


def _from(stream: Any, name: Any, size: Any, dtype: Any, *parameters: Any) -> Any:
    def one(stream: Any, *own: Any) -> Any:
        return one_of(stream, name, dtype, *own)

    return sample(one, stream, size, dtype, *parameters)


def _standard(stream: Any, name: Any, size: Any, dtype: Any, out: Any, *parameters: Any) -> Any:
    """For those that come in two precisions, and can fill an array of the caller's."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        refuse("the dtype must be float32 or float64")
    is_single = np.dtype(dtype) == np.float32

    def one(stream: Any, *own: Any) -> Any:
        if is_single:
            return draw(stream, name + "_f", dtype, *(own and (np.float32(own[0]),)))
        return uniform(stream) if name == "standard_uniform" else one_of(stream, name, dtype, *own)

    if out is None:
        return sample(one, stream, size, dtype, *parameters)
    if out.dtype != dtype:
        refuse("out must have the dtype that is asked for")
    if size is not None and shape_for(size) != out.shape:
        raise ValueError("size must match out.shape when used together")
    if not out.flags.forc:
        raise ValueError("Supplied output array is not contiguous, writable or aligned.")
    # NumPy fills it in the order of its memory.
    if out.ndim > 1 and out.flags.fnc:
        write_out(out.T, sample(one, stream, out.T.shape, dtype, *parameters))
        return out
    return write_out(out, sample(one, stream, out.shape, dtype, *parameters))


@method()
def _random(self: Any, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
    return _standard(self, "standard_uniform", size, dtype, out)


@method(RANDOM_STATE)
def _random_sample(self: Any, size: Any = None) -> Any:
    return self.random(size)


@method(RANDOM_STATE)
def _rand(self: Any, *shape: Any) -> Any:
    return self.random(shape or None)


@method(RANDOM_STATE)
def _randn(self: Any, *shape: Any) -> Any:
    return self.standard_normal(shape or None)


@method()
def _standard_normal(self: Any, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
    return _standard(self, "standard_normal", size, dtype, out)


@method()
def _standard_exponential(
    self: Any, size: Any = None, dtype: Any = np.float64, method: Any = "zig", out: Any = None
) -> Any:
    require_choice("method", method, "zig", "inv")
    if method == "zig":
        return _standard(self, "standard_exponential", size, dtype, out)
    result = np.empty(shape_for(size if out is None else out.shape), dtype)
    suffix = "_f" if result.dtype == np.float32 else ""
    draw(self, "standard_exponential_inv_fill" + suffix, None, result.size, result)
    return result.item() if size is None and out is None else write_out(out, result)


@method()
def _standard_gamma(
    self: Any, shape: Any, size: Any = None, dtype: Any = np.float64, out: Any = None
) -> Any:
    return _standard(self, "standard_gamma", size, dtype, out, non_negative("shape", shape))


# These four shift and scale a standard draw here, so that they have derivatives in doing so.


@method()
def _uniform(self: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    span = real(high) - real(low)
    if not np.all(np.isfinite(span)):
        raise OverflowError("Range exceeds valid bounds")
    if not is_legacy(self):
        non_negative("high - low", span)
    return sample(lambda own, a, b: a + b * uniform(own), self, size, float, real(low), span)


@method()
def _normal(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    def one(stream: Any, loc: Any, scale: Any) -> Any:
        return loc + scale * one_of(stream, "standard_normal", float)

    return sample(one, self, size, float, real(loc), non_negative("scale", scale))


@method()
def _exponential(self: Any, scale: Any = 1.0, size: Any = None) -> Any:
    def one(stream: Any, scale: Any) -> Any:
        return scale * one_of(stream, "standard_exponential", float)

    return sample(one, self, size, float, non_negative("scale", scale))


@method()
def _gamma(self: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    def one(stream: Any, shape: Any, scale: Any) -> Any:
        return scale * one_of(stream, "standard_gamma", float, shape)

    return sample(
        one, self, size, float, non_negative("shape", shape), non_negative("scale", scale)
    )


@method()
def _lognormal(self: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return _from(self, "lognormal", size, float, real(mean), non_negative("sigma", sigma))


@method()
def _beta(self: Any, a: Any, b: Any, size: Any = None) -> Any:
    return _from(self, "beta", size, float, positive("a", a), positive("b", b))


@method()
def _chisquare(self: Any, df: Any, size: Any = None) -> Any:
    return _from(self, "chisquare", size, float, positive("df", df))


@method()
def _noncentral_chisquare(self: Any, df: Any, nonc: Any, size: Any = None) -> Any:
    parameters = positive("df", df), non_negative("nonc", nonc)
    return _from(self, "noncentral_chisquare", size, float, *parameters)


@method()
def _f(self: Any, dfnum: Any, dfden: Any, size: Any = None) -> Any:
    return _from(self, "f", size, float, positive("dfnum", dfnum), positive("dfden", dfden))


@method()
def _noncentral_f(self: Any, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
    parameters = positive("dfnum", dfnum), positive("dfden", dfden), non_negative("nonc", nonc)
    return _from(self, "noncentral_f", size, float, *parameters)


@method()
def _standard_cauchy(self: Any, size: Any = None) -> Any:
    return _from(self, "standard_cauchy", size, float)


@method()
def _standard_t(self: Any, df: Any, size: Any = None) -> Any:
    return _from(self, "standard_t", size, float, positive("df", df))


@method()
def _vonmises(self: Any, mu: Any, kappa: Any, size: Any = None) -> Any:
    return _from(self, "vonmises", size, float, real(mu), non_negative("kappa", kappa))


@method()
def _pareto(self: Any, a: Any, size: Any = None) -> Any:
    return _from(self, "pareto", size, float, positive("a", a))


@method()
def _weibull(self: Any, a: Any, size: Any = None) -> Any:
    return _from(self, "weibull", size, float, non_negative("a", a))


@method()
def _power(self: Any, a: Any, size: Any = None) -> Any:
    return _from(self, "power", size, float, positive("a", a))


@method()
def _laplace(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _from(self, "laplace", size, float, real(loc), non_negative("scale", scale))


@method()
def _gumbel(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _from(self, "gumbel", size, float, real(loc), non_negative("scale", scale))


@method()
def _logistic(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _from(self, "logistic", size, float, real(loc), non_negative("scale", scale))


@method()
def _rayleigh(self: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _from(self, "rayleigh", size, float, non_negative("scale", scale))


@method()
def _wald(self: Any, mean: Any, scale: Any, size: Any = None) -> Any:
    return _from(self, "wald", size, float, positive("mean", mean), positive("scale", scale))


@method()
def _triangular(self: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    left, mode, right = real(left), real(mode), real(right)
    refuse_if(left > mode, "left > mode")
    refuse_if(mode > right, "mode > right")
    refuse_if(left == right, "left == right")
    return _from(self, "triangular", size, float, left, mode, right)


def _one_binomial(stream: Any, n: Any, p: Any) -> Any:
    if is_legacy(stream):
        return legacy.binomial(stream, n, p)
    return draw(stream, "binomial", int, p, n, binomial_cache(stream))


@method()
def _binomial(self: Any, n: Any, p: Any, size: Any = None) -> Any:
    return sample(_one_binomial, self, size, int, whole("n", n), probability("p", p))


@method()
def _negative_binomial(self: Any, n: Any, p: Any, size: Any = None) -> Any:
    n, p = positive("n", n), probability("p", p)
    if not is_legacy(self):
        refuse_if(
            ~((1 - p) / p * (n + 10 * np.sqrt(n)) <= _LARGEST_MEAN), "n too large or p too small"
        )
    return _from(self, "negative_binomial", size, int, n, p)


@method()
def _poisson(self: Any, lam: Any = 1.0, size: Any = None) -> Any:
    lam = real(lam)
    refuse_if(~(lam >= 0), "lam < 0 or lam is NaN")
    refuse_if(lam > _LARGEST_MEAN, "lam value too large")
    return _from(self, "poisson", size, int, lam)


@method()
def _zipf(self: Any, a: Any, size: Any = None) -> Any:
    refuse_if(~(real(a) > 1), "a <= 1 or a is NaN")
    return _from(self, "zipf", size, int, real(a))


@method()
def _geometric(self: Any, p: Any, size: Any = None) -> Any:
    return _from(self, "geometric", size, int, positive("p", probability("p", p)))


@method()
def _logseries(self: Any, p: Any, size: Any = None) -> Any:
    refuse_if(real(p) == 1, "p >= 1")
    return _from(self, "logseries", size, int, probability("p", p))


@method()
def _hypergeometric(self: Any, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
    good, bad, count = whole("ngood", ngood), whole("nbad", nbad), whole("nsample", nsample)
    refuse_if(good + bad < count, "ngood + nbad < nsample")
    if is_legacy(self):
        refuse_if(count < 1, "nsample < 1")
    else:
        refuse_if(
            np.maximum(good, bad) >= 10**9, "both ngood and nbad must be less than 1000000000"
        )
    return _from(self, "hypergeometric", size, int, good, bad, count)
