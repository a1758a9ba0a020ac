import json
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, SAVED, axpy, build_library, identity

import mlirjit as mj
from mlirjit._cli.main import main

MOMENTS = str(ROOT / "examples/moments.mlir")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "axpy.mlir").write_text(axpy())
    (tmp_path / "two.mlir").write_text(identity("f64") + identity("i8").replace("@f", "@g"))

    def run(*arguments):
        code = main(arguments)
        return code, *capsys.readouterr()

    return run


def test_run_prints_results(cli):
    np.save("x.npy", np.array([1, 2, 3, 6], ">f8"))
    assert cli("run", MOMENTS, "x.npy") == cli("run", MOMENTS, "[1,2,3,6]") == (0, "3.0\n3.5\n", "")
    assert cli("run", "two.mlir", "-e", "f", "-1e-3")[1] == "-0.001\n"
    assert cli("run", "two.mlir", "0xff", "-e", "g")[1] == "-1\n"


def test_run_shows_what_a_function_without_results_wrote(cli):
    assert cli("run", "axpy.mlir", "2", "[1,2]", "[0.5,0]")[1] == "[2.5 4. ]\n"
    assert cli("run", "axpy.mlir", "2", "[nan,-inf]", "[0,0]")[1] == "[ nan -inf]\n"


def test_build_does_not_pass_an_executable_off_as_an_archive(cli):
    assert "cannot write a .a file" in cli("build", "axpy.mlir", "-o", "libk.a")[2]


@pytest.mark.parametrize("names", [("y", "x"), ("in1", "in0")])
def test_run_reads_and_saves_archives(cli, names):
    np.savez("in.npz", **{names[0]: np.ones(2), names[1]: np.arange(2.0)})
    assert cli("run", "axpy.mlir", "3", "in.npz", "-o", "y.npy") == (0, "", "")
    assert np.load("y.npy").tolist() == [1, 4]
    cli("run", MOMENTS, "y.npy", "-o", "out.npz")
    with np.load("out.npz") as saved:
        assert dict(saved) == {"out0": 2.5, "out1": 2.25}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.mlir"], "No such file"),
        (["two.mlir", "1"], "choose one with -e: f, g"),
        (["two.mlir", "-e", "g", "300"], "expected -128 to 255"),
        (["two.mlir", "-e", "g", "one"], "expected a number"),
        (["two.mlir", "-e", "g"], "takes 1 argument"),
        (
            ["axpy.mlir", "2", "[1,2]", "[1]"],
            "axpy.mlir:7:15: memref.load: index 1 is out of bounds",
        ),
        (["axpy.mlir", "2", "[1,[2]]", "[1]"], "argument 1 (%x)"),
        ([MOMENTS, "damaged.npz"], "not a whole .npy or .npz file"),
        ([MOMENTS, "header.npy"], "not a whole .npy or .npz file"),
        (["axpy.mlir", "2", "typo.npz"], "its array 'y' would be passed as %x"),
        (["axpy.mlir", "2", "y.npz", "[1]"], "its array 'y' would be passed as %x"),
        ([MOMENTS, "[1]", "-o", "one.npy"], "use a .npz file"),
    ],
)
def test_run_fails_with_a_message(cli, tmp_path, arguments, message):
    (tmp_path / "damaged.npz").write_bytes(b"PK\x03\x04")
    (tmp_path / "header.npy").write_bytes(b"\x93NUMPY\x01\x00\x04\x00{'a\n")
    np.savez("typo.npz", y=[1.0], X=[2.0])
    np.savez("y.npz", y=[1.0])
    code, output, errors = cli("run", *arguments)
    assert (code, output) == (1, "")
    assert message in errors


def test_ir_bench_and_info(cli):
    assert "llvm.func @axpy" in cli("ir", "axpy.mlir")[1]
    assert "scf.for" in cli("ir", "axpy.mlir", "--stage", "input")[1]
    assert " best, " in cli("bench", MOMENTS, "[1,2]", "--seconds", "0")[1]
    assert "MLIR and LLVM: 22." in cli("info")[1]


def test_as_a_process():
    def output(*arguments, source=None):
        command = [sys.executable, "-m", "mlirjit", *arguments]
        return subprocess.check_output(command, input=source, text=True)

    assert output("--version") == f"mlirjit {mj.__version__}\n"
    assert output("run", "-", "true", source=identity("i1")) == "True\n"


def test_opt_runs_only_the_given_passes(cli):
    assert "require" not in cli("opt", "axpy.mlir")[1]
    code, printed, _ = cli("opt", "axpy.mlir", "--pipeline", "check-accesses,cse")
    assert code == 0 and "scf.for" in printed and "llvm." not in printed
    with pytest.raises(IndexError):
        mj.compile(printed, checks=False).axpy(2.0, np.ones(3), np.ones(2))


def test_opt_lists_passes_with_their_options(cli):
    listed = cli("opt", "--list")[1].partition("\nlower-parallel-loops ")[2].splitlines()
    assert "scf.parallel" in listed[0] and listed[1].split()[0] == "threads=BOOL"


@pytest.mark.parametrize(
    ("pipeline", "problem"),
    [("check-nothing", "check-nothing"), ("check-accesses{threads=false}", "no such option")],
)
def test_opt_refuses_a_wrong_pipeline(cli, pipeline, problem):
    code, printed, errors = cli("opt", "axpy.mlir", "--pipeline", pipeline)
    assert (code, printed) == (1, "") and problem in errors


def test_opt_refuses_llvm_ir(cli, tmp_path):
    (tmp_path / "f.ll").write_text("define void @f() { ret void }")
    code, _, errors = cli("opt", "f.ll")
    assert code == 1 and "only MLIR" in errors


def test_report(capsys):
    assert main(["report", MOMENTS]) == 0
    assert "along its reduction" in capsys.readouterr().out


def test_build_inspect_and_run_an_executable(tmp_path, capsys):
    saved = str(tmp_path / "k.mjx")
    source = str(SAVED / "program.mlir")
    assert (
        main(["build", source, "--targets", "portable,aarch64", "-t", "x86-64", "-o", saved]) == 0
    )
    assert main(["inspect", saved, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [variant["target"] for variant in facts["variants"]] == ["portable", "aarch64", "x86-64"]
    assert facts["size"] == os.path.getsize(saved) > facts["variants"][1]["size"] > 0
    assert facts["functions"]["one"] == "(index) -> f32"
    assert (facts["symbols"], facts["globals"]) == (
        {"weight": "(f64) -> f64"},
        {"calls": "memref<i64>"},
    )
    assert main(["inspect", saved]) == 0
    assert "needed symbols:\n  weight: (f64) -> f64" in capsys.readouterr().out

    library = str(build_library(tmp_path / "w.so", "double weight(double x) { return -x; }"))
    for choice in ([], ["--target", "portable"]):
        assert main(["run", saved, "-e", "weigh", "2", "--shared-libs", library, *choice]) == 0
        assert capsys.readouterr().out == "-2.0\n1\n"
    assert main(["run", saved, "--no-checks"]) == 1
    assert "is compiled already" in capsys.readouterr().err
    assert main(["inspect", source]) == 1
    assert "is not an mlirjit executable" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 9\n", "Git LFS"),
        (b"\x08\x0e\x12\x07pytorch:3\n\x1b[2J", "no program"),
        (b'P\0\0\0\0\0\0\0{"weight":{}}', "no program"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "no program"),
        (b"PK\x03\x04\0\0", "truncated"),
        (b"// A comment.\nwrong \x1b[2J\x07", "unexpected character"),
    ],
)
def test_a_file_that_is_no_program(cli, tmp_path, content, cause):
    (tmp_path / "model.bin").write_bytes(content)
    code, _, error = cli("run", "model.bin")
    assert code == 1 and cause in error
    assert error.replace("\n", "").isprintable()
    with pytest.raises(mj.CompileError, match=cause):
        mj.compile("model.bin")
    if cause in ("empty", "Git LFS"):
        with pytest.raises(mj.LoadError, match=cause):
            mj.load("model.bin")
