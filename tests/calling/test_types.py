"""What a user's type checker makes of the package."""

import re

import pytest
from helpers import ROOT

SCRIPT = """
import mlirjit as mj

@mj.jit
def twice(x: float) -> float:
    return 2 * x

@mj.kernel(check_races=True)
def each(n: int) -> None: ...

@mj.custom_derivative(rule=twice)
def square(x: float) -> float:
    return x * x

def use() -> float:
    each[1, 2](3)
    mj.build({"f": mj.jit(fastmath=True)(square).specialize(1.0), "g": mj.grad(twice)})
    twice("a")  # wrong
    each[1, 2]("a")  # wrong
    mj.jit(fastmth=True)  # wrong
    mj.compile("", trace="timing")  # wrong
    mj.complie("")  # wrong
    return twice(square(1.0))
"""


def test_mypy_finds_the_mistakes_and_no_others(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.setenv("MYPYPATH", str(ROOT / "src"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "user.py").write_text(SCRIPT)
    printed, *_ = api.run(["--strict", "--follow-imports=silent", "user.py"])
    wrong = [n for n, line in enumerate(SCRIPT.splitlines(), 1) if "# wrong" in line]
    assert list(map(int, re.findall(r"user.py:(\d+): error", printed))) == wrong, printed
