"""The Greeks of an Asian option by Monte Carlo: one reverse sweep gives all three."""

import math

import numpy as np

import mlirjit as mj

PATHS, STEPS = 10_000, 100
STRIKE, YEARS = 100.0, 1.0


@mj.jit
def price(spot: float, volatility: float, rate: float, draws: np.ndarray) -> float:
    paths, steps = draws.shape
    dt = YEARS / steps
    drift, spread = (rate - volatility**2 / 2) * dt, volatility * math.sqrt(dt)
    total = 0.0
    for path in mj.prange(paths):
        level, mean = spot, 0.0
        for step in range(steps):
            level *= math.exp(drift + spread * draws[path, step])
            mean += level / steps
        total += max(mean - STRIKE, 0.0)
    return math.exp(-rate * YEARS) * total / paths


def main() -> None:
    market = np.array([100.0, 0.2, 0.05])
    draws = np.random.default_rng(0).standard_normal((PATHS, STEPS))
    value, greeks = mj.value_and_grad(price, argnums=(0, 1, 2))(*market, draws)
    print(f"price {value:9.4f}")
    for name, greek, bump in zip(("delta", "vega", "rho"), greeks, 1e-6 * np.eye(3), strict=True):
        bumped = (price(*(market + bump), draws) - price(*(market - bump), draws)) / 2e-6
        print(f"{name:5} {greek:9.4f}   by bumping {bumped:9.4f}")


if __name__ == "__main__":
    main()
