"""Backends that are registered from Python."""

import os
import zlib

import pytest
from helpers import identity, run_python

import mlirjit as mj
from mlirjit._compiler import registry

SOURCE = identity("i32")
OTHER_MACHINE = "aarch64-linux-gnu" if os.uname().machine == "x86_64" else "x86_64-linux-gnu"


class Zipped(mj.Backend):
    needs = frozenset()

    def serialize(self, variant):
        return {"zip": zlib.compress(variant.compile()), "listing": variant.ir("llvm").encode()}

    def lacks(self, variant, machine):
        return self.needs - machine

    def load(self, variant):
        return zlib.decompress(variant.binaries["zip"])


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_backends", dict(registry._backends))


def test_a_backend_is_chosen_when_it_can_load():
    backend = Zipped()
    mj.register_backend("zipped", backend)
    saved = bytes(mj.build(SOURCE, targets=["portable", "zipped"]))
    module = mj.load(saved)
    assert (module.target, module.f(7)) == ("zipped", 7)

    backend.needs = {"a quantum unit"}
    assert mj.load(saved).target == "portable"
    with pytest.raises(mj.LoadError, match="zipped: this machine lacks a quantum unit"):
        mj.load(saved, target="zipped")

    del registry._backends["zipped"]
    assert mj.load(saved).target == "portable"
    with pytest.raises(mj.LoadError, match=r"no backend is registered .*there are: host, "):
        mj.load(saved, target="zipped")


def test_a_backend_with_a_code_generator_of_its_own():
    import llvmlite.binding as llvm

    class Llvmlite(Zipped):
        def serialize(self, variant):
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            machine = llvm.Target.from_default_triple().create_target_machine(
                reloc="pic", codemodel="small"
            )
            return {
                "zip": zlib.compress(machine.emit_object(llvm.parse_assembly(variant.ir("llvm"))))
            }

    mj.register_backend("llvmlite", Llvmlite())
    assert mj.load(bytes(mj.build(SOURCE, targets="llvmlite"))).f(7) == 7


@pytest.mark.parametrize(
    ("serialize", "message"),
    [
        (lambda variant: 1 / 0, "ZeroDivisionError"),
        (lambda variant: b"bytes", "must return a mapping"),
        (lambda variant: {"o": variant.compile(cpu="i8086")}, "no CPU 'i8086'"),
        (lambda variant: {"o": variant.compile(features="+wings")}, "no feature '.wings'"),
        (lambda variant: {"o": variant.compile(triple="riscv64")}, "cannot generate code for"),
    ],
)
def test_a_failure_names_the_variant(serialize, message):
    backend = Zipped()
    backend.serialize = serialize
    mj.register_backend("broken", backend)
    with pytest.raises(mj.CompileError, match=message) as caught:
        mj.build(SOURCE, targets=["host", "broken"])
    assert "variant for 'broken'" in str(caught.value)


@pytest.mark.parametrize(
    "load",
    [
        lambda variant: b"no object",
        lambda variant: variant.compile(triple=OTHER_MACHINE),
        lambda variant: 1 / 0,
        print,
    ],
)
def test_a_failure_to_load(load):
    backend = Zipped()
    backend.load = load
    mj.register_backend("broken", backend)
    with pytest.raises(mj.LoadError, match="variant for 'broken'"):
        mj.load(mj.build(SOURCE, targets="broken"))


def test_wrong_registrations():
    with pytest.raises(ValueError, match="expected a new name"):
        mj.register_backend("host", Zipped())
    with pytest.raises(TypeError, match="expected an instance"):
        mj.register_backend("zipped", Zipped)


def test_an_entry_point(tmp_path):
    info = tmp_path / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[mlirjit.backends]\nzipped = test_backends:Zipped\n")
    script = f"""
        import sys, mlirjit as mj
        sys.path += [{os.fspath(tmp_path)!r}, {os.path.dirname(__file__)!r}]
        print(mj.load(mj.build({SOURCE!r}, targets="zipped")).target)"""
    assert run_python(script) == "zipped\n"
