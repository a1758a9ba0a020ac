"""Prints Coefficients.h: polynomials that interpolate at Chebyshev points. It needs mpmath."""

from collections.abc import Callable

import mpmath as mp

mp.mp.prec = 400
Real = Callable[[mp.mpf], mp.mpf]
LOG_REACH = (3 - 2 * mp.sqrt(2)) ** 2
EXP_REACH = mp.mpf("0.3467")
ANGLE_REACH = mp.mpf("0.7855") ** 2


def of_square(function: Real) -> Real:
    return lambda z: function(mp.sqrt(z))


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


# A name, what it stands for, the function, its interval, and the number of terms for each use.
FITS: list[tuple[str, str, Real, tuple[float, float], dict[str, int]]] = [
    (
        "exp",
        "(exp r - 1 - r) / r^2",
        lambda r: (mp.expm1(r) - r) / r**2 if r else 0.5,
        (-EXP_REACH, EXP_REACH),
        {"Single": 5, "Widened": 7, "Double": 11},
    ),
    (
        "log",
        "(2 atanh s - 2 s) / s^3, in s^2",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        (0, LOG_REACH),
        {"Single": 3, "Widened": 5, "Double": 7},
    ),
    (
        "logFine",
        "(2 atanh s - 2 s - 2/3 s^3) / s^5, in s^2",
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        (0, LOG_REACH),
        {"Double": 8},
    ),
    (
        "sin",
        "(sin r - r) / r^3, in r^2",
        of_square(lambda r: (mp.sin(r) - r) / r**3),
        (0, ANGLE_REACH),
        {"Single": 3, "Double": 6},
    ),
    (
        "cos",
        "(cos r - 1) / r^2, in r^2",
        of_square(lambda r: (mp.cos(r) - 1) / r**2),
        (0, ANGLE_REACH),
        {"Single": 4, "Double": 7},
    ),
    (
        "atan",
        "(atan t - t) / t^3, in t^2",
        of_square(lambda t: (mp.atan(t) - t) / t**3),
        (0, 1),
        {"Single": 9, "Double": 21},
    ),
    (
        "asin",
        "(asin t - t) / t^3, in t^2",
        of_square(lambda t: (mp.asin(t) - t) / t**3),
        (0, 0.25),
        {"Single": 6, "Double": 13},
    ),
    (
        "erf",
        "erf x / x - 1, in x^2",
        of_square(lambda x: mp.erf(x) / x - 1),
        (0, 1),
        {"Single": 7, "Double": 12},
    ),
    ("erfFar", "erfc(t + 2.5)", lambda t: mp.erfc(t + 2.5), (-1.5, 1.5), {"Single": 15}),
    (
        "erfc",
        "(1 + 2 x) exp(x^2) erfc x - 1, in (x - 4) / (x + 4)",
        scaled_erfc,
        (-1, 0.75),
        {"Widened": 13, "Double": 24},
    ),
]

print("// Written by fit.py, then formatted. The highest power comes first.\n#pragma once\n")
print("namespace mlirjit::coefficients {")
for name, meaning, function, interval, uses in FITS:
    print(f"\n/// {meaning}")
    for use, count in uses.items():
        terms = mp.chebyfit(function, interval, count)
        print(f"constexpr double {name}{use}[] = {{{', '.join(float(t).hex() for t in terms)}}};")
print("\n} // namespace mlirjit::coefficients")
