"""What a run has measured, as the tables of the performance page."""

import statistics
from collections import defaultdict


def duration(seconds):
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
    scale, unit = next((unit for unit in units if seconds >= unit[0]), (1e-9, "ns"))
    return f"{rounded(seconds / scale)} {unit}"


def rounded(number):
    return f"{number:,.{2 if number < 10 else 1 if number < 100 else 0}f}"


def ratio(speedup):
    return f"{rounded(speedup)}" if round(speedup, 2) >= 1 else f"**{speedup:.2f}, slower**"


class Results:
    def __init__(self):
        self.tables = defaultdict(list)
        # For the plot: by origin and group, each program's speed over its peer's.
        self.speedups = defaultdict(dict)

    def row(self, table, cells):
        self.tables[table].append(cells)

    def target(self, what, figure, *, at_least=None, at_most=None, unit=""):
        is_met = figure >= at_least if at_most is None else figure <= at_most
        bound = f"at least {at_least}" if at_most is None else f"at most {at_most}"
        verdict = "met" if is_met else "**missed**"
        cells = {"Measured": rounded(figure) + unit, "Target": bound + unit, "Result": verdict}
        self.row("targets", {"Figure": what, **cells})

    def sum_up(self, work, peer, speedups, origin="own"):
        """Returns the geometric mean and the least. A speedup of None is a refused program.

        The origin is "unseen", "tuned" for others' work that was tuned on, or "own".
        """
        timed = [speedup for speedup in speedups.values() if speedup is not None]
        self.speedups[origin][f"{work}, beside {peer}"] = timed
        mean, least = statistics.geometric_mean(timed), min(timed)
        cells = {
            "Work": work,
            "Peer": peer,
            "Compile": f"{len(timed)} of {len(speedups)}",
            "Mean": ratio(mean),
            "Median": ratio(statistics.median(timed)),
            "Least": ratio(least),
        }
        self.row(origin, cells)
        return mean, least

    def markdown(self, table):
        rows = self.tables[table]
        lines = [rows[0].keys(), *(row.values() for row in rows)]
        head, *body = (f"| {' | '.join(map(str, line))} |" for line in lines)
        return "\n".join([head, "|---" * len(rows[0]) + "|", *body])
