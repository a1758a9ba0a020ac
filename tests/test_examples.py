"""The examples that no other test runs."""

import re
import runpy

import pytest
from helpers import ROOT


def test_greeks_agree_with_bumping(capsys):
    runpy.run_path(str(ROOT / "examples/greeks.py"), run_name="__main__")
    pairs = re.findall(r"(\S+) +by bumping +(\S+)", capsys.readouterr().out)
    assert len(pairs) == 3
    for greek, bumped in pairs:
        assert float(greek) == pytest.approx(float(bumped), 1e-3)


def test_the_fit_finds_the_rates(capsys):
    runpy.run_path(str(ROOT / "examples/fit_ode.py"), run_name="__main__")
    rates = re.search(r"fitted \[(.*)\]", capsys.readouterr().out)[1].split()
    assert list(map(float, rates)) == pytest.approx([1.1, 0.4, 0.1, 0.4], abs=0.04)
