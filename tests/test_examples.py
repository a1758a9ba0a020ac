"""The examples that no other test runs."""

import re
import runpy

import pytest
from helpers import ROOT, run_python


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


def test_least_squares_finds_the_peaks(capsys):
    runpy.run_path(str(ROOT / "examples/fit_peaks.py"), run_name="__main__")
    centres = re.search(r"fitted \[(.*)\]", capsys.readouterr().out)[1].split()
    assert list(map(float, centres)) == pytest.approx([2.5, 4, 7.2], abs=0.02)


def test_the_small_language_runs_and_its_fault_names_its_line(capsys):
    runpy.run_path(str(ROOT / "examples/dsl.py"), run_name="__main__")
    result, fault = capsys.readouterr().out.split("\n", 1)
    assert result == "smoothed: [0. 2. 4. 2. 0.]"
    assert fault.startswith("signals.dsl:9:16: memref.load: index 5 is out of bounds")


def test_minilm_is_built_once_and_then_runs_without_pytorch(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "config.json")
    except OSError:
        pytest.skip("needs a download")
    monkeypatch.chdir(tmp_path)
    script = f"import runpy; runpy.run_path({str(ROOT / 'examples/embed.py')!r}, None, '__main__')"
    printed = run_python(script, timeout=300)
    unrelated, similar = map(float, re.findall(r"(?m)^ *(-?\d\.\d\d) ", printed))
    assert unrelated < 0.2 and similar > 0.5
    assert run_python(f"import sys; sys.modules['torch'] = None; {script}") == printed
