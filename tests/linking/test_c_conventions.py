"""Structs, complex numbers and vectors reach C as C passes them, or are refused."""

import ctypes
import pickle
import platform
import sys

import cffi
import numpy as np
import pytest
from helpers import STRIDED_1D, axpy, build_library, calls, function, identity, read_only

import mlirjit as mj
from mlirjit._cli.main import main

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

C_TYPES = {
    "i8": ("int8_t", ctypes.c_int8),
    "i16": ("int16_t", ctypes.c_int16),
    "i32": ("int32_t", ctypes.c_int32),
    "i64": ("int64_t", ctypes.c_int64),
    "f32": ("float", ctypes.c_float),
    "f64": ("double", ctypes.c_double),
}
# The members of a struct, and whether LLVM returns it as C does.
STRUCTS = {
    "i32 i32": False,
    "f32 f32": False,
    "i32 f32": False,
    "i8 i16 i32 f64": False,
    "f32 f32 f32": False,
    "f64 f64 f64": False,
    "i64 i64 i64": False,
    "i64 i64 f64 f64": False,
    "i64 i64": True,
    "f64 f64": True,
    "f32 i64": True,
    "i64 i32 i64 i64": True,
}


def name_of(members):
    return members.replace(" ", "_")


def declarations(members):
    """Of a struct, a function that makes one, and one that weighs it after `n` of each number."""
    name, types = name_of(members), [C_TYPES[type_][0] for type_ in members.split()]
    fields = [f"{type_} m{i}" for i, type_ in enumerate(types)]
    weighed = " + ".join(f"{10**i} * s.m{i}" for i in range(len(types)))
    values = ", ".join(f"m{i}" for i in range(len(types)))
    yield f"typedef struct {{ {'; '.join(fields)}; }} {name}", ";"
    yield f"{name} make_{name}({', '.join(fields)})", f"{{ return ({name}){{{values}}}; }}"
    for n in (0, 5, 7):
        before = "".join(f"long a{i}, double b{i}, " for i in range(n))
        body = f"{{ return {weighed} + x + k; }}"
        yield f"double weigh{n}_{name}({before}{name} s, double x, long k)", body


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    code = """#include <stdint.h>
        typedef float four __attribute__((vector_size(16)));
        four twice(four x) { return 2 * x; }
        _Float16 halve(_Float16 x) { return x / 2; }
        float _Complex scale(unsigned char k, float _Complex z) { return k * z; }
    """ + "\n".join(" ".join(pair) for members in STRUCTS for pair in declarations(members))
    return str(build_library(tmp_path_factory.mktemp("c") / "structs.so", code, "-O1"))


def by_ctypes(library, members):
    types = [C_TYPES[type_][1] for type_ in members.split()]
    fields = [(f"m{i}", type_) for i, type_ in enumerate(types)]
    make = ctypes.CDLL(library)[f"make_{name_of(members)}"]
    make.argtypes, make.restype = types, type("Struct", (ctypes.Structure,), {"_fields_": fields})
    return make


def by_cffi(library, members, prefix="make"):
    ffi = cffi.FFI()
    ffi.cdef("".join(f"{head};" for head, _ in declarations(members)))
    # cffi unloads a library with its handle.
    ctypes.CDLL(library)
    return getattr(ffi.dlopen(library), f"{prefix}_{name_of(members)}")


@pytest.mark.parametrize("members", STRUCTS)
def test_a_struct_result(library, members):
    types, name = members.split(), f"make_{name_of(members)}"
    source, values = calls(name, types, types), tuple(range(1, len(types) + 1))
    for find in (by_ctypes, by_cffi):
        assert mj.compile(source, symbols={name: find(library, members)}).f(*values) == values
    untyped = ctypes.CDLL(library)[name]
    address = ctypes.cast(untyped, ctypes.c_void_p).value
    for given in ({"symbols": {name: untyped}}, {"symbols": {name: address}}, {}):
        if STRUCTS[members]:
            assert mj.compile(source, shared_libs=[library], **given).f(*values) == values
        else:
            with pytest.raises(mj.LinkError, match=r"C passes .* otherwise"):
                mj.compile(source, shared_libs=[library], **given)


@pytest.mark.parametrize("before", [0, 5, 7])
@pytest.mark.parametrize("members", STRUCTS)
def test_a_struct_argument_after_others(library, members, before):
    types = members.split()
    struct = f"!llvm.struct<({', '.join(types)})>"
    parameters = ", ".join([*["i64", "f64"] * before, struct, "f64", "i64"])
    lines = [f"%s0 = llvm.mlir.undef : {struct}"]
    for i, type_ in enumerate(types):
        lines.append(f"%m{i} = arith.constant {i + 1}{'.0' * (type_[0] == 'f')} : {type_}")
        lines.append(f"%s{i + 1} = llvm.insertvalue %m{i}, %s{i}[{i}] : {struct}")
    lines.append(
        f"%r = call @h({'%k, %x, ' * before}%s{len(types)}, %x, %k) : ({parameters}) -> f64"
    )
    source = f"func.func private @h({parameters}) -> f64\n" + function(
        "%x: f64, %k: i64", "f64", "\n".join([*lines, "return %r : f64"])
    )
    f = mj.compile(source, symbols={"h": by_cffi(library, members, f"weigh{before}")}).f
    assert f(0.5, 70000) == 70000.5 + int("4321"[-len(types) :])


def test_a_struct_is_checked_by_its_members_or_by_its_registers(library):
    make = by_ctypes(library, "i32 f32")
    for results in (["i32", "i32"], ["f64"], ["i16", "i16", "f32"], ["i64", "i64"]):
        with pytest.raises(mj.LinkError, match=r"but is \{ i32, float \}"):
            mj.compile(calls("h", ["i32", "f32"], results), symbols={"h": make})
    assert mj.compile(calls("h", ["i32", "f32"], ["i64"]), symbols={"h": make}).f(7, 0.0) == 7


def test_a_union_is_not_taken_for_a_struct(library):
    make = by_ctypes(library, "i32 i32")
    make.restype = type("Union", (ctypes.Union,), {"_fields_": make.restype._fields_})
    with pytest.raises(mj.LinkError):
        mj.compile(calls("h", ["i32", "i32"], ["i32", "i32"]), symbols={"h": make})


def test_a_struct_result_travels_in_a_pickle(library):
    source = calls("h", ["i32", "i32"], ["i32", "i32"])
    f = mj.compile(source, symbols={"h": by_ctypes(library, "i32 i32")}).f
    assert pickle.loads(pickle.dumps(f))(3, 4) == (3, 4)


def test_complex_floats(library):
    z = "complex<f32>"
    assert mj.compile(calls("conjf", [z], [z])).f(1 + 2j) == 1 - 2j
    assert mj.compile(calls("cabsf", [z], ["f32"])).f(3 + 4j) == 5
    ffi = cffi.FFI()
    ffi.cdef("float _Complex scale(unsigned char, float _Complex);")
    source, handle = calls("scale", ["ui8", z], [z]), ffi.dlopen(library)
    assert mj.compile(source, symbols={"scale": handle.scale}).f(200, 1 + 2j) == 200 + 400j
    with pytest.raises(mj.LinkError, match=r"C passes \{ float, float \} otherwise"):
        mj.compile(source, shared_libs=[library])


def test_vectors_and_halves(library):
    def doubles(lanes):
        vector = f"vector<{lanes}xf32>"
        body = f"""%v = vector.broadcast %x : f32 to {vector}
                   %w = call @twice(%v) : ({vector}) -> {vector}
                   %r = vector.extract %w[2] : f32 from {vector}
                   return %r : f32"""
        source = f"func.func private @twice({vector}) -> {vector}\n"
        return mj.compile(source + function("%x: f32", "f32", body), shared_libs=[library]).f

    assert doubles(4)(1.5) == 3
    with pytest.raises(mj.LinkError, match="depends on how it was compiled"):
        doubles(8)
    assert mj.compile(calls("halve", ["f16"], ["f16"]), shared_libs=[library]).f(3.0) == 1.5


def test_a_narrow_argument_is_widened_by_the_sign_that_c_gives_it():
    # It reads the whole register, as Clang's code does.
    absolute = ctypes.CDLL(None)["abs"]
    for declared, actual, expected in [("i8", ctypes.c_uint8, 200), ("ui8", ctypes.c_int8, 56)]:
        absolute.argtypes = [actual]
        f = mj.compile(calls("h", [declared], ["i32"]), symbols={"h": absolute}).f
        assert f(200) == pickle.loads(pickle.dumps(f))(200) == expected


def test_a_restype_alone_is_checked():
    cosine = ctypes.CDLL("libm.so.6")["cosf"]
    cosine.restype = ctypes.c_float
    with pytest.raises(mj.LinkError, match="but returns float"):
        mj.compile(calls("h", ["f64"], ["f64"]), symbols={"h": cosine})


@pytest.mark.parametrize("target", ["x86-64", "aarch64"])
def test_a_program_for_c_cannot_import_what_c_passes_otherwise(tmp_path, capsys, target):
    (tmp_path / "k.mlir").write_text(calls("split", ["i32"], ["i32", "i32"]))
    assert main(["build", str(tmp_path / "k.mlir"), "-t", target, "-o", str(tmp_path / "k.o")]) == 1
    assert "C passes { i32, i32 } otherwise" in capsys.readouterr().err


def test_a_function_of_pythons_api_has_the_gil():
    held = mj.compile(calls("h", [], ["i32"]), symbols={"h": ctypes.pythonapi["PyGILState_Check"]})
    assert held.f() == held.f.ctypes() == 1
    as_float = ctypes.PYFUNCTYPE(ctypes.c_double, ctypes.py_object)(
        ("PyFloat_AsDouble", ctypes.pythonapi)
    )
    f = mj.compile(calls("h", ["!llvm.ptr"], ["f64"]), symbols={"h": as_float}).f
    assert f(id(sys.float_info.max)) == sys.float_info.max
    with pytest.raises(TypeError, match="must be real number"):
        f(id(sys))


def test_the_gil_travels_in_a_pickle(tmp_path):
    code = "int PyGILState_Check(void); int held(void) { return PyGILState_Check(); }"
    held = ctypes.PyDLL(build_library(tmp_path / "held.so", code)).held
    f = mj.compile(calls("h", [], ["i32"]), symbols={"h": held}).f
    for _ in range(2):
        f = pickle.loads(pickle.dumps(f))
        assert f.ctypes() == 1


def test_the_ctypes_entry_checks_what_python_gives_it():
    entry, y = mj.compile(axpy()).axpy.ctypes, np.ones(3)
    for wrong in (np.ones(6)[::2], np.ones(3, np.float32), np.ones((3, 1)), read_only(y)):
        with pytest.raises((TypeError, ValueError), match="argument 2"):
            entry(2.0, mj.MemRef(y), mj.MemRef(wrong))
    mj.compile(axpy(STRIDED_1D)).axpy.ctypes(2.0, mj.MemRef(np.arange(6.0)[::-2]), mj.MemRef(y))
    assert y.tolist() == [11, 7, 3]
    with pytest.raises(OverflowError):
        mj.compile(identity("i8")).f.ctypes(300)


@pytest.mark.parametrize("type_", ["memref<*xf64>", "memref<?xf64, strided<[1], offset: 2>>"])
def test_the_ctypes_entry_describes_a_memref_as_its_type_needs(type_):
    f = mj.compile(calls("h", [type_], ["f64"]), symbols={"h": np.sum}).f
    assert f.ctypes(mj.MemRef(np.arange(9.0)[:4])) == 6


@pytest.mark.parametrize("spelling", ["double complex", "double _Complex"])
def test_a_complex_number_in_a_signature_is_not_taken_for_a_named_double(spelling):
    cexp = ctypes.CFUNCTYPE(None)(("cexp", ctypes.CDLL("libm.so.6")))
    given = {
        "h": pytest.importorskip("scipy").LowLevelCallable(cexp, None, f"{spelling} ({spelling})")
    }
    assert mj.compile(calls("h", ["complex<f64>"], ["complex<f64>"]), symbols=given).f(0j) == 1
    with pytest.raises(mj.LinkError, match="is declared as"):
        mj.compile(calls("h", ["f64"], ["f64"]), symbols=given)
