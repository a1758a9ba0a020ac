"""The disk cache."""

import os
import signal
import stat
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import function, identity

import mlirjit as mj
from mlirjit._cli.main import main
from mlirjit._compiler import cache


def constant(value):
    return function("", "i64", f"%r = arith.constant {value} : i64\nreturn %r : i64")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLIRJIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(folder, monkeypatch):
    """Grows by one with each miss."""
    seen, compile_to = [], cache.compile_to
    monkeypatch.setattr(cache, "compile_to", lambda *a: seen.append(a) or compile_to(*a))
    return seen


def test_a_hit_is_a_whole_module(compilations):
    source = function("%a: i32", "i32", "%r = arith.divsi %a, %a : i32\nreturn %r : i32")
    first, second = mj.compile(source), mj.compile(source)
    assert len(compilations) == 1
    assert (second.f(5), second.f.signature) == (1, first.f.signature)
    assert second.ir() == first.ir()
    with pytest.raises(ZeroDivisionError, match=r"arith\.divsi %a, %a"):
        second.f(0)


def test_the_key_covers_all_that_shapes_the_code(compilations, monkeypatch, tmp_path):
    (tmp_path / "named.mlir").write_text(constant(1))
    changes = [{}, {"opt_level": 1}, {"pipeline": "cse"}, {"checks": False}, {"fastmath": True}]
    for _ in range(2):
        for options in [*changes, {"parallel": False}]:
            mj.compile(constant(1), **options)
        assert mj.compile(constant(2)).f() == 2
        mj.compile(tmp_path / "named.mlir")
        mj.compile(tmp_path / "named.mlir", debug=True)
        mj.build(constant(1), targets=["x86-64", "x86-64-v2"])
    assert len(compilations) == 11
    identity_ = cache._compiler_and_machine()
    assert len(mj._native.engine.build_id()) == 20 and b"features" in identity_
    monkeypatch.setattr(cache, "_compiler_and_machine", lambda: identity_ + b"another")
    mj.compile(constant(1))
    assert len(compilations) == 12


@pytest.mark.parametrize(
    "options",
    [
        {"cache": False},
        {"transform_mlir": str},
        {"transform_llvm": str},
        {"pipeline": "print-op-stats"},
        {"debug": True},
    ],
)
def test_what_bypasses_it(folder, options):
    assert mj.compile(constant(3), **options).f() == 3
    assert not folder.exists()


def test_it_is_private(folder, compilations):
    mj.compile(constant(1))
    (entry,) = folder.iterdir()
    assert (stat.S_IMODE(folder.stat().st_mode), stat.S_IMODE(entry.stat().st_mode)) == (
        0o700,
        0o600,
    )
    entry.chmod(0o666)
    mj.compile(constant(1))
    assert len(compilations) == 2
    if os.geteuid() == 0:
        os.chown(entry, 1, 1)
        mj.compile(constant(1))
        assert len(compilations) == 3


def test_a_damaged_entry_costs_one_compilation(folder, compilations):
    mj.compile(constant(2))
    (other,) = [path.read_bytes() for path in folder.iterdir()]
    cache.clear()
    mj.compile(constant(1))
    (entry,) = folder.iterdir()
    whole, generator = entry.read_bytes(), np.random.default_rng(0)
    damage = [b"", other, *(whole[:n] for n in generator.integers(1, len(whole), 5))]
    damage += [
        whole[:n] + bytes([whole[n] ^ 4]) + whole[n + 1 :]
        for n in generator.integers(0, len(whole), 10)
    ]
    for content in damage:
        entry.write_bytes(content)
        compilations.clear()
        assert [mj.compile(constant(1)).f() for _ in range(2)] == [1, 1]
        assert len(compilations) == 1


def test_a_folder_that_cannot_be_written(folder):
    folder.write_text("a file is in the way")
    assert mj.compile(constant(1)).f() == 1


def test_the_longest_unused_entries_go(folder, compilations, monkeypatch):
    monkeypatch.setenv("MLIRJIT_CACHE_MB", "0.01")
    for value in range(20):
        mj.compile(constant(value))
        time.sleep(0.005)
        mj.compile(constant(0))
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 0.01 * 2**20
    assert len(compilations) == 20


def test_the_command_shows_it_and_clears_only_its_own(folder, capsys):
    mj.compile(identity("i8"))
    (folder / "notes.txt").write_text("mine")
    assert main(["cache"]) == 0
    assert f"folder: {folder}\nentries: 1\n" in capsys.readouterr().out
    assert main(["cache", "clear"]) == 0
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_eight_processes_race_on_one_entry(folder):
    script = f"""if True:
        import sys, mlirjit as mj
        from mlirjit._compiler import cache
        print(flush=True)
        sys.stdin.read()
        for turn in range(12):
            assert mj.compile({constant(42)!r}).f() == 42
            if turn < 6:
                cache.clear()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(8)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
        racer.stdout.close()
    assert [racer.wait() for racer in racers] == [0] * 8
    assert [path.suffix for path in folder.iterdir()] == [".entry"]


def test_a_writer_that_is_killed(folder, monkeypatch):
    script = f"""if True:
        import os, mlirjit as mj
        os.replace = lambda *paths: os.kill(os.getpid(), 9)
        mj.compile({constant(42)!r})"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    (partial,) = folder.iterdir()
    os.utime(partial, (0, 0))
    monkeypatch.setenv("MLIRJIT_CACHE_MB", "0.1")
    assert mj.compile(constant(42)).f() == 42
    assert [path.suffix for path in folder.iterdir()] == [".entry"]
