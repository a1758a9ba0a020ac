"""Each benchmark times its contestants in turns, so that a noisy moment hurts them all alike."""

import statistics
import timeit
from pathlib import Path
from time import sleep

import pytest
import report
from results import Results, duration, ratio

_RESULTS = pytest.StashKey[Results]()


class Race:
    def __init__(self, benchmark, results):
        self._benchmark = benchmark
        self._results = results
        self._times = {}

    def run(self, statements, names, rounds=15, seconds=0.02, pause=0):
        """`statements` maps contestants, ours first, to callables, timers or code on `names`.

        pytest-benchmark records ours, and each round of it is preceded by a round of the others.
        With a `pause`, each turn starts after that many seconds and one call that is not timed.
        """
        scope = dict(names)  # timeit adds `__builtins__` to the one that it is given
        timers = {
            name: code if hasattr(code, "timeit") else timeit.Timer(code, globals=scope)
            for name, code in statements.items()
        }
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

    def best(self, contestant=None):
        return min(self._times[contestant or next(iter(self._times))])

    def speedup(self, peer):
        """The median, over the rounds, of the peer's time divided by ours."""
        ours = next(iter(self._times.values()))
        return statistics.median(p / o for p, o in zip(self._times[peer], ours, strict=True))

    def cells(self, peer):
        self._benchmark.extra_info[f"speedup_over_{peer}"] = self.speedup(peer)
        return {
            "mlirjit": duration(self.best()),
            "Peer": f"{peer}: {duration(self.best(peer))}",
            "Ratio": ratio(self.speedup(peer)),
        }

    def growth(self, larger):
        return {
            "Takes": duration(self.best()),
            "At ten times the size": duration(self.best(larger)),
        }

    def report(self, table, what, peer, target=None):
        self._results.row(table, {"Benchmark": what, **self.cells(peer)})
        if target:
            self._results.target(f"{what}: speed over {peer}", self.speedup(peer), at_least=target)


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLIRJIT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def results(request):
    return request.config.stash[_RESULTS]


@pytest.fixture
def race(benchmark, results):
    return Race(benchmark, results)


@pytest.fixture
def untimed(benchmark):
    """To call where there turns out to be nothing to time, of which pytest-benchmark would warn."""
    return lambda: benchmark.pedantic(int, rounds=1)


def pytest_addoption(parser):
    parser.addoption("--write-report", action="store_true", help="put the results in the docs")
    parser.addoption("--quick", action="store_true", help="leave out unseen libraries and models")
    unseen = Path(__file__).with_name("unseen")
    parser.addoption("--batch", default=unseen, help="a folder to time in place of bench/unseen")


def pytest_configure(config):
    config.stash[_RESULTS] = Results()


def pytest_collection_modifyitems(items):
    """The tables' rows come in the order of the run, so the main ones go first."""
    first = [
        f"test_{name}"
        for name in (
            "batches",
            "call",
            "workloads",
            "jit",
            "loops",
            "library",
            "numba_code",
            "formula",
            "stablehlo",
            "models",
            "problems",
            "grad",
            "gpu",
            "sparse",
        )
    ]
    items.sort(key=lambda item: [*first, item.path.stem].index(item.path.stem))


def pytest_terminal_summary(terminalreporter, config):
    results = config.stash[_RESULTS]
    for table in sorted(results.tables, key=lambda name: name == "targets"):
        terminalreporter.section(table)
        terminalreporter.write_line(results.markdown(table))
    if not config.getoption("write_report", False):
        return
    if terminalreporter.stats.keys() & {"failed", "error", "skipped", "deselected"}:
        pytest.exit("the report needs every benchmark to run and pass; nothing was written", 1)
    report.write(results)
    terminalreporter.write_line(f"wrote {', '.join(map(str, [*report.PAGES, report.PLOT]))}")
