"""What a saved file tells of its author, and who may read it."""

import os
import pickle
import stat
import subprocess

import numpy as np
import pytest
from helpers import ROOT, function, identity, tool

import mlirjit as mj
from mlirjit._cli.main import main

FOLDER = b"confidential"
LOADS = function(
    "%x: memref<?xf64>, %i: index",
    "f64",
    "%v = memref.load %x[%i] : memref<?xf64> LOCATION\nreturn %v : f64",
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / FOLDER.decode()).mkdir()
    return tmp_path / FOLDER.decode()


def at(x, i):
    assert i != 7, "unlucky"
    return x[i] ** 2


@pytest.mark.parametrize("debug", [False, True])
def test_only_debug_keeps_the_folder_of_a_python_function(debug):
    jitted = mj.jit(at, debug=debug)
    specialized = jitted.specialize(np.ones(3), 0)
    saved = [
        bytes(mj.build({"at": specialized})),
        bytes(mj.build(mj.grad(jitted).specialize(np.ones(3), 0))),
        *map(pickle.dumps, [specialized, jitted, mj.grad(jitted)]),
    ]
    assert [os.fsencode(ROOT) in content for content in saved] == [debug] * 5
    with pytest.raises(IndexError) as caught:
        mj.load(saved[0]).at(np.ones(3), 3)
    assert os.path.basename(caught.value.file) == "test_saved_files.py"


@pytest.mark.parametrize("location", ["", 'loc(callsite("f"("{0}/a.py":3:1) at "{0}/b.py":9:1))'])
def test_nothing_saved_from_mlir_holds_a_folder(folder, location):
    path = folder / "k.mlir"
    path.write_text(LOADS.replace("LOCATION", location.format(folder)))
    module = mj.compile(path)
    for output in ("k.mjx", "k.o", "libk.so"):
        assert main(["build", str(path), "-o", str(folder / output)]) == 0
    mj.build(module).save(folder / "module.mjx")
    mj.write_object(module, folder / "plain.o")
    (folder / "k.pickle").write_bytes(pickle.dumps(module))
    for saved in set(folder.iterdir()) - {path}:
        assert FOLDER not in saved.read_bytes() and os.fsencode(ROOT) not in saved.read_bytes()
    with pytest.raises(IndexError, match=r"^(k.mlir:4|a.py:3):"):
        pickle.loads(pickle.dumps(module)).f(np.ones(1), 1)


def test_bytecode_loses_its_folders(folder):
    (folder / "k.mlir").write_text(LOADS.replace("LOCATION", ""))
    command = [tool("mlir-opt"), "--emit-bytecode", folder / "k.mlir"]
    saved = bytes(mj.build(subprocess.check_output(command)))
    assert FOLDER not in saved
    with pytest.raises(IndexError, match=r"^k.mlir:4:"):
        mj.load(saved).f(np.ones(1), 1)


def test_llvm_ir_loses_its_folders_but_not_its_data():
    source = """; ModuleID = '/confidential/k.c'
        source_filename = "/confidential/k.c"
        @text = constant [3 x i8] c"a/b"
    """
    saved = bytes(mj.build(source))
    assert FOLDER not in saved
    assert mj.load(saved).symbols["text"].tobytes() == b"a/b"


def test_a_string_that_looks_like_a_location_stays():
    body = r'cf.assert %ok, "see \"a/b\":1:2 or c/d"' + "\nreturn"
    with pytest.raises(AssertionError, match='see "a/b":1:2 or c/d'):
        mj.load(mj.build(function("%ok: i1", "", body))).f(False)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o750])
def test_saving_again_keeps_the_mode_and_the_link(folder, mode):
    (folder / "k.mlir").write_text(identity("i32"))
    (folder / "link.mjx").symlink_to("k.mjx")
    saved = [folder / name for name in ("k.mjx", "k.o", "k.h", "mlirjit_runtime.c")]
    for is_first in (True, False):
        for output in ("link.mjx", "k.o"):
            assert main(["build", str(folder / "k.mlir"), "-o", str(folder / output)]) == 0
        for path in saved * is_first:
            path.chmod(mode)
    assert [stat.S_IMODE(path.stat().st_mode) for path in saved] == [mode] * 4
    assert (folder / "link.mjx").is_symlink()


@pytest.mark.parametrize("name", [r"a*\\\0D/ b", r"a*??/\0A/ b", "*/*/", r"\00\E2\80\AE"])
def test_any_name_stays_inside_its_comment(folder, name):
    path = folder / "k*\\\r.mlir"
    path.write_text(f'func.func @"{name}"() {{ return }}')
    assert main(["build", str(path), "-o", str(folder / "k.o")]) == 0
    flags = ["-std=c11", "-Wall", "-Werror", "-fsyntax-only"]
    subprocess.run([tool("cc"), *flags, folder / "k.h"], check=True)
