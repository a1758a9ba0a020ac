"""Price a European call option by Monte Carlo on a Dask cluster. It needs dask[distributed].

The Function is compiled here and pickled to the workers, whatever their CPUs.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from dask.distributed import Client

import mlirjit as mj

SPOT, STRIKE, RATE, VOLATILITY, YEARS = 100.0, 100.0, 0.05, 0.2, 1.0


def price_batch(seed: int, mean_payoff: mj.Function, paths: int) -> float:
    draws = np.random.default_rng(seed).standard_normal(paths)
    drift, spread = (RATE - VOLATILITY**2 / 2) * YEARS, VOLATILITY * math.sqrt(YEARS)
    return math.exp(-RATE * YEARS) * mean_payoff(draws, SPOT, STRIKE, drift, spread)


def connect(address: str | None) -> Client:
    if address:
        return Client(address)
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", nargs="?", help="its address; default: start a local cluster")
    parser.add_argument("--batches", type=int, default=32)
    parser.add_argument("--paths", type=int, default=500_000, help="in each batch")
    settings = parser.parse_args()

    mean_payoff = mj.compile(Path(__file__).with_suffix(".mlir")).mean_payoff
    with connect(settings.scheduler) as client:
        seeds = range(settings.batches)
        batches = client.map(price_batch, seeds, mean_payoff=mean_payoff, paths=settings.paths)
        prices = np.array(client.gather(batches))
        print(f"{len(prices)} batches on {len(client.nthreads())} workers")
    print(f"price {prices.mean():.4f} +- {prices.std() / math.sqrt(len(prices)):.4f}")


if __name__ == "__main__":
    main()
