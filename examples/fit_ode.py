"""Fit the four rates of a predator and prey model to noisy counts. It needs SciPy."""

import numpy as np
from scipy.optimize import minimize

import mlirjit as mj

TRUE_RATES = np.array([1.1, 0.4, 0.1, 0.4])
STEP, STEPS_BETWEEN_COUNTS = 0.01, 20


def change(y: np.ndarray, k: np.ndarray) -> np.ndarray:
    prey, predators = y
    return np.array([prey * (k[0] - k[1] * predators), predators * (k[2] * prey - k[3])])


@mj.jit
def simulate(k: np.ndarray, count: int) -> np.ndarray:
    y, counts = np.array([5.0, 2.0]), np.empty((count, 2))
    for i in range(count):
        for _ in range(STEPS_BETWEEN_COUNTS):
            a = change(y, k)
            b = change(y + STEP / 2 * a, k)
            c = change(y + STEP / 2 * b, k)
            y = y + STEP / 6 * (a + 2 * b + 2 * c + change(y + STEP * c, k))
        counts[i] = y
    return counts


def misfit(k: np.ndarray, seen: np.ndarray) -> float:
    return ((simulate(k, len(seen)) - seen) ** 2).mean()


def main() -> None:
    seen = simulate(TRUE_RATES, 50) + np.random.default_rng(0).normal(0, 0.05, (50, 2))
    guess, bounds = [1.0, 0.5, 0.15, 0.5], [(0.01, 2)] * 4
    fit = minimize(mj.value_and_grad(misfit), guess, args=(seen,), jac=True, bounds=bounds)
    print("true  ", TRUE_RATES)
    print("fitted", fit.x.round(2), f"after {fit.nfev} gradients")


if __name__ == "__main__":
    main()
