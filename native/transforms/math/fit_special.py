"""Prints _frontend/ir/coefficients.py, in the way of fit.py. It needs mpmath."""

from collections.abc import Callable
from typing import Any

import mpmath as mp

mp.mp.prec = 200
ROOT = mp.findroot(mp.digamma, 1.46)


def inverse_erf(w: Any) -> Any:
    """erfinv(x) / x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    if w < 20:
        return mp.erfinv(x) / x
    return mp.findroot(lambda y: mp.log(mp.erfc(y) * (1 + x)) + w, mp.sqrt(w)) / x


def far_inverse_erf(u: Any) -> Any:
    return inverse_erf(mp.exp(u)) / mp.exp(u / 2)


# A name, what it stands for, the function, the middle and the reach of its interval, and its terms.
FITS: list[tuple[str, str, Callable[[Any], Any], float, float, int]] = [
    ("LOG_GAMMA", "gammaln(2 + z) / z", lambda z: mp.loggamma(2 + z) / z, 0, 0.5, 20),
    ("GAMMA", "(gamma(2 + z) - 1) / z", lambda z: (mp.gamma(2 + z) - 1) / z, 0, 0.5, 20),
    ("DIGAMMA", "t psi(t) / (t - root)", lambda t: t * mp.digamma(t) / (t - ROOT), 1.5, 0.5, 18),
    ("SINE", "sin(pi r) / r, in r^2", lambda s: mp.sinpi(mp.sqrt(s)) / mp.sqrt(s), 0.125, 0.125, 9),
    ("NEAR_ERFINV", "erfinv(x) / x, in w = -log(1 - x^2)", inverse_erf, 3, 3, 26),
    ("MIDDLE_ERFINV", "erfinv(x) / (x sqrt w), in log w", far_inverse_erf, 2.65, 0.86, 26),
    ("FAR_ERFINV", "the same", far_inverse_erf, 5.06, 1.56, 26),
]  # fmt: skip


def main() -> None:
    print('"""From transforms/math/fit_special.py: a middle, and terms from the highest down."""\n')
    print(f"DIGAMMA_ROOT = ({float(ROOT)!r}, {float(ROOT - float(ROOT))!r})")
    print("# fmt: off")
    for name, meaning, function, middle, reach, count in FITS:
        terms, error = mp.chebyfit(
            lambda x, f=function, m=middle: f(x + m + mp.mpf(2) ** -90),
            [-reach, reach],
            count,
            error=True,
        )
        print(f"# {meaning}, to within {float(error):.0e}\n{name} = ({middle}, (")
        for start in range(0, count, 3):
            print("   " + "".join(f" {float(term)!r}," for term in terms[start : start + 3]))
        print("))")
    print("# fmt: on")


if __name__ == "__main__":
    main()
