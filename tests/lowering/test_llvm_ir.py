import ctypes
import math
import mmap
import platform
import subprocess

import llvmlite.binding
import llvmlite.ir
import numpy as np
import pytest
from helpers import axpy, function, read_only, tool

import mlirjit as mj

TYPED_POINTERS = """; As LLVM wrote it before opaque pointers.
define double @swap(double* %x, double* %y, i64 %i) {
  %p = getelementptr double, double* %x, i64 %i
  %v = load double, double* %p
  %root = call double @sqrt(double %v)
  store double %root, double* %y
  ret double %v
}
declare double @sqrt(double)
"""
ADD = function("%a: i32, %b: i32", "i32", "%r = arith.addi %a, %b : i32\nreturn %r : i32")


def test_text_bitcode_path_and_llvmlite(tmp_path, either_compile):
    parsed = llvmlite.binding.parse_assembly(TYPED_POINTERS)
    (tmp_path / "a.ll").write_text(TYPED_POINTERS)
    (tmp_path / "a.bc").write_bytes(parsed.as_bitcode())
    for source in (
        TYPED_POINTERS,
        parsed,
        parsed.as_bitcode(),
        str(tmp_path / "a.ll"),
        tmp_path / "a.bc",
    ):
        y = np.zeros(1)
        assert either_compile(source).swap(read_only(np.array([1.0, 9.0])), y, 1) == 9
        assert y == 3


def test_llvmlites_builder():
    module, i32 = llvmlite.ir.Module(), llvmlite.ir.IntType(32)
    built = llvmlite.ir.Function(module, llvmlite.ir.FunctionType(i32, [i32]), "twice")
    builder = llvmlite.ir.IRBuilder(built.append_basic_block())
    builder.ret(builder.add(built.args[0], built.args[0]))
    assert mj.compile(module).twice(21) == 42


def test_mlir_bytecode():
    bytecode = subprocess.check_output([tool("mlir-opt"), "--emit-bytecode"], input=ADD.encode())
    assert mj.compile(bytecode).f(1, 2) == 3
    assert mj.compile(bytecode, transform_mlir=lambda t: t.replace("addi", "subi")).f(1, 2) == -1


def test_a_module_of_mlirs_own_bindings():
    from jax._src.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir

    with make_ir_context():
        assert mj.compile(ir.Module.parse(ADD)).f(1, 2) == 3


def test_a_module_of_xdsl():
    from xdsl.context import Context
    from xdsl.dialects import arith, builtin, func
    from xdsl.parser import Parser

    context = Context()
    for dialect in (builtin.Builtin, func.Func, arith.Arith):
        context.load_dialect(dialect)
    assert mj.compile(Parser(context, ADD).parse_module()).f(1, 2) == 3


def test_pointer_arguments_are_checked_as_far_as_they_can_be():
    swap, x = mj.compile(TYPED_POINTERS).swap, np.ones(4)
    with pytest.raises(TypeError, match=r"argument 0 \(%x\): expected dtype float64"):
        swap(x.astype(np.float32), x, 0)
    with pytest.raises(ValueError, match=r"argument 1 \(%y\).*read-only"):
        swap(x, read_only(x), 0)
    with pytest.raises(ValueError, match="C-contiguous"):
        swap(x[::2], x, 0)
    cell = ctypes.c_double()
    assert swap(x.ctypes.data, ctypes.byref(cell), 0) == cell.value == 1


def test_errors():
    with pytest.raises(mj.CompileError, match=rf"riscv64-unknown-linux-gnu.*{platform.machine()}-"):
        mj.compile('target triple = "riscv64-unknown-linux-gnu"\n' + TYPED_POINTERS)
    with pytest.raises(mj.CompileError, match="undefined value '%w'") as caught:
        mj.compile(TYPED_POINTERS.replace("ret double %v", "ret double %w"))
    assert caught.value.line == 7
    with pytest.raises(mj.CompileError, match="does not dominate"):
        mj.compile("define i32 @f() {\n%a = add i32 %b, 1\n%b = add i32 %a, 1\nret i32 %a\n}")


def test_globals_and_struct_results():
    module = mj.compile("""@table = global [2 x [2 x i32]]
          [[2 x i32] [i32 1, i32 2], [2 x i32] zeroinitializer]
        define { i32, double } @f() {
          %v = load i32, ptr @table
          %r = insertvalue { i32, double } { i32 0, double 0.5 }, i32 %v, 0
          ret { i32, double } %r
        }""")
    assert module.symbols["table"].tolist() == [[1, 2], [0, 0]]
    module.symbols["table"][0, 0] = 7
    assert module.f() == (7, 0.5)


@pytest.mark.parametrize("checks", [True, False])
def test_20_000_external_calls_in_a_frame_of_a_megabyte(checks):
    count, cells = 20_000, 131_072
    lines = [
        f"define double @f(double %x) {{\n%frame = alloca [{cells} x double]",
        "%s0 = fadd double 0.0, 0.0",
    ]
    for i in range(count):
        lines.append(f"%p{i} = getelementptr double, ptr %frame, i64 {i * 6}")
        lines.append(f"%whole{i} = call double @modf(double %x, ptr %p{i})")
        lines.append(f"%v{i} = load double, ptr %p{i}\n%s{i + 1} = fadd double %s{i}, %v{i}")
    lines.append(f"ret double %s{count} }}\ndeclare double @modf(double, ptr)")
    assert mj.compile("\n".join(lines), checks=checks).f(2.5) == 2 * count


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the callee is x86-64 code")
def test_a_callee_and_a_global_far_away():
    source = """@far = external dso_local global i32
                declare dso_local i32 @answer()
                define i32 @f() {
                  %a = call i32 @answer()
                  %b = load i32, ptr @far
                  %r = add i32 %a, %b
                  ret i32 %r
                }"""
    allocate = ctypes.CDLL(None).mmap
    allocate.restype = ctypes.c_size_t
    allocate.argtypes = [ctypes.c_size_t] * 6
    page = allocate(1 << 40, 4096, 7, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    ctypes.memmove(page, b"\xb8\x28\0\0\0\xc3\0\0\2\0\0\0", 12)  # return 40; then the number 2
    f = mj.compile(source, symbols={"answer": page, "far": page + 8}).f
    assert abs(f._entry - page) > 1 << 32
    assert f() == 42


def test_hooks():
    seen = []

    def multiply(text):
        seen.append(text)
        return text.replace("arith.addi", "arith.muli")

    module = mj.compile(ADD, transform_mlir=multiply)
    assert (module.f(3, 4), "arith.muli" in module.ir("input"), seen) == (12, True, [ADD])
    assert (
        mj.compile(ADD, transform_llvm=lambda text: text.replace("add i32", "sub i32")).f(3, 4)
        == -1
    )

    def translate(lowered):
        assert "llvm.add" in lowered
        return """declare i32 @mine(i32)
                  define i32 @f(i32 %a, i32 %b) { %r = call i32 @mine(i32 %b)\nret i32 %r }"""

    assert mj.compile(ADD, translate=translate, symbols={"mine": math.factorial}).f(3, 4) == 24


def test_upstreams_translator_as_a_hook():
    command = [tool("mlir-translate"), "--mlir-to-llvmir"]
    module = mj.compile(
        axpy(), translate=lambda text: subprocess.check_output(command, input=text, text=True)
    )
    y = np.ones(2)
    module.axpy(2.0, y, y)
    assert y.tolist() == [3, 3]


def test_a_hook_that_fails():
    with pytest.raises(ZeroDivisionError):
        mj.compile(ADD, transform_llvm=lambda text: 1 / 0)
    with pytest.raises(TypeError, match="transform_mlir: expected it to return a str"):
        mj.compile(ADD, transform_mlir=lambda text: None)
    with pytest.raises(mj.CompileError, match=r"hook's LLVM IR>:1:1.*\n  nonsense"):
        mj.compile(ADD, translate=lambda text: "nonsense")


def test_cs_standard_streams_are_pythons(capsys):
    source = r"""@stdout = external global ptr
        @stderr = external global ptr
        @format = constant [4 x i8] c"%d\0A\00"
        declare i32 @fprintf(ptr, ptr, ...)
        declare i32 @fputc(i32, ptr)
        define void @f() {
          %out = load ptr, ptr @stdout
          %err = load ptr, ptr @stderr
          call i32 (ptr, ptr, ...) @fprintf(ptr %out, ptr @format, i32 5)
          call i32 @fputc(i32 33, ptr %err)
          ret void
        }"""
    mj.compile(source).f()
    assert capsys.readouterr() == ("5\n", "!")


def test_an_internal_function_whose_work_is_counted_by_an_argument():
    module = mj.compile("""
    define internal void @fill(ptr %p, i64 %n) noinline {
      call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %n, i1 false)
      ret void
    }
    define void @f(ptr %p, i64 %n) {
      call void @fill(ptr %p, i64 %n)
      ret void
    }""")
    x = np.ones(4, np.int8)
    module.f(x, 2)
    assert x.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("start", ["%S = type{i64}", "%S=type {i64}"])
def test_a_source_may_start_with_a_type_in_any_spacing(start):
    assert mj.compile(start + "\ndefine i64 @f() { ret i64 3 }").f() == 3
