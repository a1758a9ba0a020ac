"""Each benchmark times its contestants in turns, so that a noisy moment hurts them all alike."""

import os
import statistics
import timeit
from time import sleep

import pytest

# Numba reads this once, when it is imported.
os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

_SUMMARY = pytest.StashKey[list]()


class Race:
    def __init__(self, benchmark, summary):
        self._benchmark = benchmark
        self._summary = summary
        self._times = {}

    def run(self, statements, names, rounds=15, seconds=0.02, pause=0):
        """`statements` maps contestants to code that uses `names`. The first is ours.

        pytest-benchmark records ours, and each round of it is preceded by a round of the others.
        With a `pause`, each turn starts after that many seconds and one call that is not timed.
        """
        timers = {name: timeit.Timer(code, globals=names) for name, code in statements.items()}
        counts = {name: self._calibrate(timer, seconds) for name, timer in timers.items()}
        self._times = {name: [] for name in timers}
        ours, *others = timers

        def time(*contestants):
            for name in contestants:
                if pause:
                    sleep(pause)
                    timers[name].timeit(1)
                self._times[name].append(timers[name].timeit(counts[name]) / counts[name])

        self._benchmark.pedantic(time, setup=lambda: (time(*others) or (ours,), {}), rounds=rounds)
        self._benchmark.extra_info["calls_per_round"] = counts[ours]
        self._benchmark.extra_info["best_seconds"] = {k: min(t) for k, t in self._times.items()}

    @staticmethod
    def _calibrate(timer, seconds):
        count = 1
        while seconds and timer.timeit(count) < seconds:
            count *= 2
        return count

    def best(self):
        return min(next(iter(self._times.values())))

    def speedup(self, peer):
        """The median, over the rounds, of the peer's time divided by ours."""
        ours = next(iter(self._times.values()))
        return statistics.median(p / o for p, o in zip(self._times[peer], ours, strict=True))

    def report(self, peer, target=None):
        ours, speedup = next(iter(self._times.values())), self.speedup(peer)
        self._benchmark.extra_info[f"speedup_over_{peer}"] = speedup
        verdict = f"target {target}x: {'met' if speedup >= target else 'MISSED'}" if target else ""
        self.note(
            f"{self._benchmark.name.removeprefix('test_'):36}{_duration(min(ours))}   "
            f"{peer:12}{_duration(min(self._times[peer]))}{speedup:9.2f}x   {verdict}"
        )

    def note(self, line):
        self._summary.append(line)


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLIRJIT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def race(benchmark, request):
    return Race(benchmark, request.config.stash.setdefault(_SUMMARY, []))


@pytest.fixture
def note(request):
    """Adds a line to the summary."""
    return request.config.stash.setdefault(_SUMMARY, []).append


def _duration(seconds):
    scale, unit = next((s for s in ((1e-3, "ms"), (1e-6, "us")) if seconds >= s[0]), (1e-9, "ns"))
    return f"{seconds / scale:6.1f} {unit}"


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("best times, and the median of the peer's time over ours")
    for line in config.stash.get(_SUMMARY, []):
        terminalreporter.write_line(line)
