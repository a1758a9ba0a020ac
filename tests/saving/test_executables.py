"""Building, saving and loading executables."""

import inspect
import math
import os
import pickle
import platform
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import (
    ALL_TARGETS,
    ROOT,
    SAVED,
    axpy,
    build_library,
    calls,
    check_saved_program,
    function,
    identity,
    run_python,
    runnable_targets,
    tool,
)

import mlirjit as mj
from mlirjit._compiler import container
from mlirjit._saving.executable import ABI_VERSION

COS = {"weight": math.cos}
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


@pytest.fixture(scope="module")
def everywhere():
    return mj.build(SAVED / "program.mlir", targets=ALL_TARGETS)


def edited(executable, edit):
    """The same file, with a good checksum, after `edit` has changed its manifest and binaries."""
    reader, writer = container.Reader(bytes(executable), ""), container.Writer()
    manifest = reader.manifest
    places = [manifest["source"], *(variant["binaries"] for variant in manifest["variants"])]
    lists = [(place, k) for place in places for k, v in place.items() if isinstance(v, list)]
    for place, key in lists:
        place[key] = bytes(reader.binary(place[key]))
    edit(manifest)
    for place, key in lists:
        place[key] = writer.add(place[key])
    return b"".join(writer.finish(manifest))


def test_every_variant_that_runs_here_is_right(everywhere, tmp_path):
    everywhere.save(tmp_path / "k.mjx")
    assert everywhere.targets == ALL_TARGETS
    assert mj.load(tmp_path / "k.mjx", symbols=COS).target == "host"
    for target in runnable_targets(everywhere):
        module = mj.load(str(tmp_path / "k.mjx"), symbols=COS, target=target)
        assert module.target == target
        check_saved_program(module)


def test_the_best_variant_is_chosen():
    executable = mj.build(identity("i32"), targets=["portable", *reversed(ALL_TARGETS[1:-1])])
    assert mj.load(executable).target == runnable_targets(executable)[1]


@pytest.mark.parametrize(
    ("target", "present", "absent"),
    [("x86-64", "%xmm", "%ymm"), ("x86-64-v3", "%ymm", "%zmm"), ("x86-64-v4", "%zmm", "v0.2d")],
)
@on_x86
def test_each_target_uses_its_own_vectors(target, present, absent):
    executable = mj.build(axpy(), targets=target)
    assembly = executable._variant(target).ir("asm", triple="x86_64-linux-gnu", cpu=target)
    assert present in assembly and absent not in assembly
    if runnable_targets(executable):
        assert mj.load(executable).ir("asm").count(present) == assembly.count(present)


@pytest.mark.parametrize(("cpu", "chosen"), [("qemu64", "x86-64"), ("Nehalem", "x86-64-v2")])
@on_x86
def test_an_emulated_cpu_without_avx(everywhere, tmp_path, cpu, chosen):
    everywhere.save(tmp_path / "k.mjx")
    script = f"""if True:
        import math, mlirjit as mj
        module = mj.load({str(tmp_path / "k.mjx")!r}, symbols={{"weight": math.cos}})
        print(module.target, module.one(5), module.weigh(0.0))
        try:
            mj.load({str(tmp_path / "k.mjx")!r}, target="x86-64-v3")
        except mj.LoadError as error:
            print(error)"""
    command = [tool("qemu-x86_64"), "-cpu", cpu, sys.executable, "-c", script]
    printed = subprocess.check_output(command, text=True)
    assert printed.startswith(f"{chosen} 1.0 (1.0, 1)\n")
    assert "x86-64-v3: this machine lacks avx, avx2, bmi" in printed


@on_x86
def test_no_usable_variant():
    executable = mj.build(identity("i32"), targets=["aarch64"])
    with pytest.raises(mj.LoadError, match=r"It has aarch64:\n  aarch64: this machine lacks aarch"):
        mj.load(executable)
    with pytest.raises(mj.LoadError, match="no variant for 'host'; it has: aarch64"):
        mj.load(executable, target="host")


def test_unknown_targets():
    with pytest.raises(ValueError, match=r"'riscv'; there are: host, x86-64, .*portable"):
        mj.build(identity("i32"), targets=["host", "riscv"])
    with pytest.raises(ValueError, match="at least one"):
        mj.build(identity("i32"), targets=[])


def test_a_failure_names_its_variant_and_its_line(tmp_path):
    (tmp_path / "k.mlir").write_text(
        function("", "", 'llvm.inline_asm has_side_effects "pause", "" : () -> ()\nreturn')
    )
    with pytest.raises(mj.CompileError, match="variant for 'aarch64'") as caught:
        mj.build(tmp_path / "k.mlir", targets=["x86-64", "aarch64"])
    assert caught.value.file == str(tmp_path / "k.mlir")


def test_the_same_input_gives_the_same_bytes(everywhere, tmp_path):
    (tmp_path / "program.mlir").write_bytes((SAVED / "program.mlir").read_bytes())
    run_python(f"""
        import mlirjit as mj
        source = {str(tmp_path / "program.mlir")!r}
        executable = mj.build(source, targets={ALL_TARGETS}, cache=False)
        executable.save({str(tmp_path / "k.mjx")!r})""")
    assert (tmp_path / "k.mjx").read_bytes() == bytes(everywhere)
    assert bytes(pickle.loads(pickle.dumps(everywhere))) == bytes(everywhere)


def test_symbols_bind_on_load():
    executable = mj.build(calls("h", ["f64"], ["f64"]))
    assert mj.load(executable, symbols={"h": math.sqrt}).f(9.0) == 3
    assert mj.load(executable, symbols={"h": abs}).f(-9.0) == 9
    with pytest.raises(mj.LinkError, match="undefined symbol @h"):
        mj.load(executable)


def test_a_failed_save_keeps_the_old_file(everywhere, tmp_path, monkeypatch):
    def full_disk(handle):
        raise OSError("no space")

    (tmp_path / "k.mjx").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        everywhere.save(tmp_path / "k.mjx")
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("k.mjx", b"old")]


def test_random_damage(everywhere):
    generator, whole = np.random.default_rng(0), bytes(everywhere)
    places = [*range(80), *generator.integers(0, len(whole), 200)]
    for place in places:
        flipped = bytes([whole[place] ^ 1 << generator.integers(8)])
        before, after = whole[:place], whole[place + 1 :]
        noise = whole[:place] + generator.bytes(64) + whole[place + 64 :]
        for damaged in (before, before + flipped + after, before + after, noise, whole + flipped):
            with pytest.raises(mj.LoadError):
                mj.load(damaged, symbols=COS)


def test_each_kind_of_bad_file_is_named(everywhere):
    whole = bytes(everywhere)
    for content, message in [
        (whole[:1000], "truncated: it has 1000 of"),
        (whole[:8] + b"\3" + whole[9:], "format version 3, which is newer"),
        (whole.replace(b"\r\n", b"\n"), "not an mlirjit executable"),
        (identity("i32").encode(), "not an mlirjit executable"),
        (edited(everywhere, lambda m: m.update(abi=99)), "version 99 of the runtime ABI"),
        (edited(everywhere, lambda m: m.pop("options")), "manifest is wrong"),
    ]:
        with pytest.raises(mj.LoadError, match=message):
            mj.load(content)
    with pytest.raises(ValueError, match="is an executable, not a source"):
        mj.compile(whole)


def test_portable_falls_back_on_bitcode(everywhere):
    def as_if_mlir_had_moved_on(manifest):
        manifest["variants"][-1]["binaries"]["version"] = b"21.1.0"
        manifest["source"]["content"] = manifest["source"]["content"].replace(b"tanh", b"sinh")

    def unreadable(manifest):
        manifest["source"]["content"] = manifest["source"]["content"].replace(b"tanh", b"gone")

    for edit in (as_if_mlir_had_moved_on, unreadable):
        check_saved_program(mj.load(edited(everywhere, edit), symbols=COS, target="portable"))


def test_portable_bitcode_suits_another_architecture(everywhere):
    from mlirjit._base.options import Options
    from mlirjit._base.source import Source
    from mlirjit._compiler.driver import compile_to

    bitcode = everywhere._variant("portable").binaries["bitcode"]
    assert b"x86" not in bitcode and b"aarch64" not in bitcode
    options = Options(prepared=True, triple="aarch64-linux-gnu")
    assert b".4s" in compile_to("asm", Source(bitcode, "", is_llvm=True), options).code


@pytest.mark.parametrize("target", ["host", "portable"])
def test_options_and_hooks_hold_in_each_variant(target):
    source = function("%a: i32, %b: i32", "i32", "%r = arith.addi %a, %b : i32\nreturn %r : i32")
    hooks = {
        "transform_mlir": lambda text: text.replace("addi", "muli"),
        "transform_llvm": lambda text: text.replace("add i32", "mul i32"),
    }
    for name, hook in hooks.items():
        assert mj.load(bytes(mj.build(source, targets=target, **{name: hook}))).f(3, 4) == 12
    llvm = "define i32 @f(i32 %a) {\n%r = sub i32 0, %a\nret i32 %r\n}"
    assert mj.load(mj.build(llvm, targets=target)).f(3) == -3
    unchecked = mj.load(
        mj.build(mj.compile(SAVED / "program.mlir", symbols=COS, checks=False), targets=target),
        symbols=COS,
    )
    assert "out of bounds" not in unchecked.ir("lowered")


def test_building_from_functions(tmp_path):
    def program(operation):
        return f"""
        func.func private @cos(f64) -> f64
        func.func @helper(%x: f64) -> f64 {{
          %r = arith.{operation} %x, %x : f64
          return %r : f64
        }}
        func.func @f(%x: f64) -> f64 {{
          %c = call @cos(%x) : (f64) -> f64
          %r = call @helper(%c) : (f64) -> f64
          return %r : f64
        }}"""

    twice, square = mj.compile(program("addf")), mj.compile(program("mulf"))
    faulty = mj.compile(SAVED / "program.mlir", symbols=COS).one
    functions = {"helper": twice.f, "g": square.f, "again": square.f, "f": square.helper}
    module = mj.load(mj.build({**functions, "one": faulty}))
    assert sorted(module) == ["again", "f", "g", "helper", "one"]
    assert [module[name](2.0) for name in functions] == [f(2.0) for f in functions.values()]
    with pytest.raises(IndexError, match=r"program\.mlir:23:"):
        module.one(-1)

    source = calls("h", ["f64"], ["f64"])
    a, b = (mj.compile(source, symbols={"h": h}).f for h in (math.cos, math.sin))
    with pytest.raises(ValueError, match="bind 'h' to different values"):
        mj.build({"a": a, "b": b})
    c, d = (
        mj.compile(
            source,
            shared_libs=build_library(
                tmp_path / f"{n}.so", f"double h(double x) {{ return {n}; }}"
            ),
        ).f
        for n in (1, 2)
    )
    with pytest.raises(ValueError, match="bind 'h' to different values"):
        mj.build({"c": c, "d": d})
    assert os.fsencode(SAVED) not in bytes(mj.build({"one": faulty}))
    with pytest.raises(ValueError, match="@h is external"):
        mj.build({"h": a})


def test_version_1_files_load():
    executable = mj.Executable((SAVED / "version1.mjx").read_bytes())
    for target in runnable_targets(executable):
        check_saved_program(mj.load(executable, symbols=COS, target=target))
    older = edited(executable, lambda m: m["variants"][-1]["binaries"].update(version=b"0"))
    check_saved_program(mj.load(older, symbols=COS, target="portable"))


def test_the_abi_keeps_what_version_1_imports():
    from mlirjit._linking.tables import runtime_symbols

    header = (ROOT / "native/abi/mlirjit_abi.h").read_text()
    assert f"#define MLIRJIT_ABI_VERSION {ABI_VERSION}\n" in header
    version_1 = """current_frame fault poll parallel_for thread_count alloc own free disown mark
        retain sweep note_place watch_block watch_memory watch_trust watch_access watch_barrier
        watch_end"""
    names = {f"mlirjit_{name}" for name in version_1.split()}
    assert names <= runtime_symbols().keys()
    # A new import needs a new version, so that an older release can say why it cannot load a file.
    declared = set(re.findall(r"^MLIRJIT_API .*?(mlirjit_\w+)\(", header, re.M))
    assert ABI_VERSION == 2
    version_2 = """warn dealloc note_call destination track track_copy hold alloc_in_arena
        alloc_coroutine free_coroutine"""
    assert declared - names == {f"mlirjit_{name}" for name in version_2.split()}


def test_no_default_stands_in_for_a_symbol_that_was_bound():
    own = {"erf": lambda x: 2 * x}
    module = mj.compile(calls("erf", ["f64"], ["f64"]), symbols=own)
    for source in (module, {"f": module.f}):
        executable = mj.build(source)
        assert mj.load(executable, symbols=own).f(1.0) == 2
        with pytest.raises(mj.LinkError, match="@erf; it was built with"):
            mj.load(executable)


def test_functions_keep_their_parameters_names():
    area = mj.jit(lambda width, height: width * height).specialize(1.0, 2.0)
    again = mj.load(mj.build({"area": mj.load(mj.build({"first": area})).first})).area
    assert list(inspect.signature(again).parameters) == ["width", "height"]


@pytest.mark.parametrize("options", [{"checks": False}, {"fastmath": True}])
def test_a_build_cannot_undo_what_a_function_was_jitted_with(options):
    inner = mj.jit(lambda x: x + 1, **options)
    for jitted in (inner, mj.jit(lambda x: inner(x))):
        assert mj.load(mj.build({"f": jitted.specialize(1.0)}, **options)).f(1.0) == 2
        with pytest.raises(ValueError, match="jit it again"):
            mj.build(jitted.specialize(1.0), **{k: not v for k, v in options.items()})


@pytest.mark.parametrize("others", [[], ["define void @g() { ret void }"]])
@pytest.mark.parametrize("folder", ["/home/private", "dir"])
def test_debug_information_loses_its_folders(folder, others):
    source = """define i32 @f() !dbg !3 { ret i32 1, !dbg !DILocation(line: 1, scope: !3) }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "private/a.c", directory: "FOLDER")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), unit: !0,
                                spFlags: DISPFlagDefinition)"""
    executable = mj.build([source.replace("FOLDER", folder), *others])
    assert mj.load(executable).f() == 1
    assert b"/private" not in bytes(executable) and b"private/" not in bytes(executable)
