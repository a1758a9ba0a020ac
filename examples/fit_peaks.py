"""Fit overlapping peaks in a spectrum with SciPy's least squares, and an exact Jacobian."""

import numpy as np
from scipy.optimize import least_squares

import mlirjit as mj

# Each peak has a height, a centre and a width.
TRUE_PEAKS = np.array([[3.0, 2.5, 0.4], [1.5, 4.0, 0.8], [2.0, 7.2, 0.3]])


@mj.jit
def residuals(parameters: np.ndarray, x: np.ndarray, seen: np.ndarray) -> np.ndarray:
    model = np.zeros_like(x)
    for height, centre, width in parameters.reshape(-1, 3):
        model += height / (1 + ((x - centre) / width) ** 2)
    return model - seen


def main() -> None:
    x = np.linspace(0, 10, 2000)
    seen = residuals(TRUE_PEAKS.ravel(), x, np.random.default_rng(0).normal(0, 0.05, len(x)))
    guess = np.array([1, 2, 1, 1, 4.5, 1, 1, 7, 1.0])
    fit = least_squares(residuals, guess, jac=mj.jacobian(residuals), args=(x, seen))
    print("true  ", TRUE_PEAKS[:, 1])
    print("fitted", fit.x[1::3].round(2), f"after {fit.njev} Jacobians")


if __name__ == "__main__":
    main()
