"""Writes a run's results into the README and the performance page."""

import datetime
import os
import platform
import re
import textwrap
from importlib.metadata import version
from pathlib import Path

import mlirjit
from mlirjit._native.engine import describe_host

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs/performance.md"]
PLOT = ROOT / "docs/performance.svg"
_PLACE = re.compile(r"(<!-- measured: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_PACKAGES = {
    "NumPy": "numpy",
    "SciPy": "scipy",
    "Numba": "numba",
    "JAX": "jax",
    "IREE": "iree-base-compiler",
    "numexpr": "numexpr",
    "PyTorch": "torch",
    "ONNX Runtime": "onnxruntime",
}


def _hardware():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    host = describe_host()
    vectors = [f for f in ("avx512f", "avx2", "neon") if f"+{f}" in host["features"].split(",")]
    kind = ", ".join([host["cpu"], *vectors[:1]])
    return (
        f"{len(os.sched_getaffinity(0))} cores of an {name[1] if name else 'unnamed CPU'} ({kind})"
    )


def _machine():
    import pyopencl

    pocl = re.search(r"PoCL ([\d.]*\d)", " ".join(p.version for p in pyopencl.get_platforms()))
    versions = [
        f"Python {platform.python_version()}",
        f"mlirjit {mlirjit.__version__}",
        f"MLIR {describe_host()['llvm']}",
        *(f"{name} {version(package)}" for name, package in _PACKAGES.items()),
    ]
    text = f"Measured on {datetime.date.today()}, on {_hardware()}, with {', '.join(versions)}"
    return textwrap.fill(f"{text} and {pocl[0]}.", 100)


def _plot(groups):
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure((8.5, 0.42 * len(groups) + 0.7), layout="constrained")
    axes = figure.subplots()
    for row, speedups in enumerate(groups.values()):
        values = sorted(speedups)
        colours = ["#2a6fbb" if round(value, 2) >= 1 else "#c9302c" for value in values]
        heights = [row + 0.12 * (i % 3 - 1) for i in range(len(values))]
        axes.scatter(values, heights, c=colours, s=24, alpha=0.8, linewidths=0)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_formatter("")
    axes.set_xlabel("The peer's time over mlirjit's. Each dot is a program; red ones are losses.")
    axes.set_yticks(range(len(groups)), [name.replace(", beside", "\nbeside") for name in groups])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mlirjit"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def write(results):
    texts = {name: results.markdown(name) for name in results.tables}
    texts |= {"machine": _machine(), "hardware": f"On {_hardware()}:"}
    filled = [
        _PLACE.sub(lambda m: f"{m[1]}\n{texts[m[2]]}\n\n{m[3]}", p.read_text()) for p in PAGES
    ]
    _plot(results.speedups["unseen"])
    for page, text in zip(PAGES, filled, strict=True):
        page.write_text(text)
