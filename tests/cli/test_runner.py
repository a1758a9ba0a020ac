"""mlirjit-runner, by itself and beside the real mlir-runner."""

import os
import re
import subprocess

import pytest
from helpers import build_hooks_library, llvm_folder, tool


def constant(name, value, type_, linkage=""):
    return f"""llvm.func {linkage} @{name}() -> {type_} {{
      %v = llvm.mlir.constant({value} : {type_}) : {type_}
      llvm.return %v : {type_}
    }}\n"""


def prints(name, character):
    return f"""llvm.func @{name}() {{
      %c = llvm.mlir.constant({ord(character)} : i32) : i32
      %r = llvm.call @putchar(%c) : (i32) -> i32
      llvm.return
    }}\n"""


def forwards(callee):
    return f"""llvm.func @{callee}() -> i32
    llvm.func @main() -> i32 {{
      %r = llvm.call @{callee}() : () -> i32
      llvm.return %r : i32
    }}"""


def ends_with(callee):
    return f"""llvm.func @{callee}(i32)
    llvm.func @main() {{
      %code = llvm.mlir.constant(7 : i32) : i32
      llvm.call @{callee}(%code) : (i32) -> ()
      llvm.return
    }}"""


LISTS = "priorities = [9 : i32, 1 : i32], data = [#llvm.zero, #llvm.zero]\n"
FILES = {
    "a.mlir": constant("main", "-1.25e-20", "f32")
    + constant("nan", "0xFFC00000", "f32")
    + constant("low", "0xFF800000", "f32")
    + constant("zero", "-0.0", "f32")
    + constant("int", -5, "i32")
    + constant("long", -(2**63), "i64")
    + constant("inner", "1.0", "f32", "internal")
    + "llvm.func @takes(%a: i32) { llvm.return }\nllvm.func @declared() -> f32\n",
    "one.mlir": constant("main", "1.0", "f32"),
    "module.mlir": f"module {{ {constant('main', '1.0', 'f32')} }}",
    "nested.mlir": f"module {{ module {{ {constant('main', '1.0', 'f32')} }} }}",
    "empty.mlir": "",
    "broken.mlir": "llvm.func @main() {\n  llvm.return %x : f32\n}",
    "order.mlir": "llvm.func @putchar(i32) -> i32\n"
    + "".join(prints(letter, letter) for letter in "abyz")
    + constant("main", 3, "i32")
    + f"llvm.mlir.global_ctors ctors = [@b, @a], {LISTS}"
    + f"llvm.mlir.global_dtors dtors = [@z, @y], {LISTS}",
    "unresolved.mlir": forwards("nowhere"),
    "process.mlir": forwards("getpagesize"),
    "hook.mlir": forwards("answer"),
    "exit.mlir": ends_with("exit"),
    "abort.mlir": ends_with("abort"),
    "flags.txt": "-e int\n--entry-point-result=i32",
}
I32 = "-entry-point-result=i32"
COMMANDS = [
    "a.mlir", "- < a.mlir", "< a.mlir", "-- a.mlir", "a.mlir @flags.txt", "a.mlir -e nan",
    "a.mlir --e=low", "-e nan -e zero a.mlir", f"a.mlir -e int {I32}",
    "a.mlir -e long --entry-point-result i64", "a.mlir -O0", "a.mlir --O1", "a.mlir -O2 -O3",
    "a.mlir -O4", "a.mlir -Os", "a.mlir -emain", "a.mlir -e", "a.mlir a.mlir",
    "a.mlir --entry-point", "a.mlir --mcpu=native", "a.mlir --mlir-timing",
    "a.mlir --x86-asm-syntax=intel", "missing.mlir --host-supports-jit", "missing.mlir",
    "broken.mlir", "< broken.mlir", "empty.mlir", "nested.mlir", "a.mlir -e absent",
    "a.mlir -e declared", "a.mlir -e inner", "a.mlir -e takes", "a.mlir -e int", f"a.mlir {I32}",
    "a.mlir -entry-point-result=i64", "a.mlir -entry-point-result=void",
    "a.mlir -e absent -entry-point-result=f16", "module.mlir -no-implicit-module",
    "a.mlir -no-implicit-module", "one.mlir --no-implicit-module", "a.mlir -march=x86_64",
    "a.mlir -march=x86-64", "a.mlir -march=aarch64", "a.mlir -mattr=-avx2,+sse2",
    "a.mlir -mattr=+bogus", "a.mlir -shared-libs=missing.so", "a.mlir --shared-libs=flags.txt",
    "a.mlir -dump-object-file -object-filename=no/such.o", f"order.mlir {I32}",
    f"unresolved.mlir {I32}", f"process.mlir {I32}", "exit.mlir -entry-point-result=void",
    "abort.mlir -entry-point-result=void",
]  # fmt: skip


@pytest.fixture
def run(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(program, command, text="", **environment):
        words, _, redirected = command.partition("< ")
        done = subprocess.run(
            [tool(program), *words.split()],
            input=FILES.get(redirected, text),
            cwd=tmp_path,
            capture_output=True,
            encoding="latin-1",
            timeout=60,
            env={**os.environ, "TMPDIR": str(tmp_path), **environment},
        )
        stdout, stderr = (
            re.sub(r"base@ = 0x\w+", "base@ = ?", output.replace(tool(program), "ARGV0"))
            for output in (done.stdout, done.stderr)
        )
        return done.returncode, stdout, stderr

    return run


def without_noise(outcome):
    """Upstream dumps its stack on a signal, lists symbols in any order, and has more to suggest."""
    code, stdout, stderr = outcome
    stderr = re.sub(r"(materialize symbols|Did you mean).*", r"\1", stderr)
    return code, stdout, list(dict.fromkeys(stderr.splitlines())) if code >= 0 else []


@pytest.mark.parametrize("command", COMMANDS)
def test_same_as_upstream(run, command):
    assert without_noise(run("mlirjit-runner", command)) == without_noise(
        run("mlir-runner", command)
    )


def test_without_upstream(run):
    assert run("mlirjit-runner", "a.mlir") == (0, "-1.250000e-20\n", "")
    assert run("mlirjit-runner", f"order.mlir {I32}", PYTHONUNBUFFERED="1") == (0, "3\nabyz", "")
    assert run("mlirjit-runner", "a.mlir -e absent") == (1, "", "Error: entry point not found\n")
    assert "--entry-point-result" in run("mlirjit-runner", "--help")[1]
    assert "LLVM version 22" in run("mlirjit-runner", "--version")[1]


def test_it_lowers_takes_f64_and_needs_neither_libraries_nor_numpy(run):
    source = """func.func private @main() -> f64 {
      %v = arith.constant dense<[1.5, 2.0]> : vector<2xf64>
      vector.print %v : vector<2xf64>
      %r = vector.reduction <add>, %v : vector<2xf64> into f64
      return %r : f64
    }"""
    command = "-entry-point-result=f64 -O3 -shared-libs=/gone/libmlir_c_runner_utils.so.22.1"
    assert run("mlirjit-runner", command, source) == (0, "3.500000e+00\n( 1.5, 2 )\n", "")
    assert "numpy" not in run("mlirjit-runner", command, source, PYTHONPROFILEIMPORTTIME="1")[2]


def test_a_failed_assert_aborts(run):
    source = 'func.func @main() {\n%no = arith.constant false\ncf.assert %no, "why"\nreturn }'
    assert run("mlirjit-runner", "-entry-point-result=void", source) == (-6, "why\n", "")


@pytest.mark.parametrize(
    ("command", "file"), [("one.mlir", "one.mlir.o"), ("-object-filename=x.o < one.mlir", "x.o")]
)
def test_dump_object_file(run, tmp_path, command, file):
    assert run("mlirjit-runner", f"-dump-object-file {command}") == (0, "1.000000e+00\n", "")
    symbols = subprocess.check_output([tool("nm"), "-g", tmp_path / file], text=True)
    assert sorted(symbols.split()[2::3]) == ["_mlir_main", "main"]


def test_library_hooks(run, tmp_path):
    build_hooks_library(
        tmp_path / "new.so", "__mlir_execution_engine_init", "__mlir_execution_engine_destroy"
    )
    build_hooks_library(tmp_path / "old.so", "__mlir_runner_init", "__mlir_runner_destroy")
    build_hooks_library(tmp_path / "half.so", "__mlir_runner_init", "unrelated")
    for libraries in ("new.so", "new.so,new.so", "half.so"):
        command = f"hook.mlir {I32} -shared-libs={libraries}"
        assert without_noise(run("mlirjit-runner", command)) == without_noise(
            run("mlir-runner", command)
        )
    assert run("mlirjit-runner", f"hook.mlir {I32} -shared-libs=old.so") == (
        0,
        "init\ndestroy\n42\n",
        "",
    )


def memref_program(element, suffix, values):
    t, u = f"memref<2x1x3x{element}>", f"memref<*x{element}>"
    rows = [f"[[{', '.join(map(str, row))}]]" for row in (values[:3], values[3:])]
    return f"""
    memref.global @a : {t} = dense<[{rows[0]}, {rows[1]}]>
    memref.global @b : {t} = dense<[{rows[0]}, {rows[0]}]>
    func.func private @printMemref{suffix}({u}) attributes {{llvm.emit_c_interface}}
    func.func private @verifyMemRef{suffix}({u}, {u}) -> i64 attributes {{llvm.emit_c_interface}}
    func.func @main() {{
      %a = memref.get_global @a : {t}
      %b = memref.get_global @b : {t}
      %x = memref.cast %a : {t} to {u}
      %y = memref.cast %b : {t} to {u}
      call @printMemref{suffix}(%x) : ({u}) -> ()
      %differences = call @verifyMemRef{suffix}(%x, %y) : ({u}, {u}) -> i64
      vector.print %differences : i64
      return
    }}"""


REALS = ["0.1", "-2.0", "3.0e4", "1.0e-5", "-2.0", "0.0"]
PAIRS = [f"({x}, 1.5)" for x in REALS]
SPARSE = """
#format = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed), crdWidth = 16}>
!matrix = tensor<?x?xf32, #format>
llvm.mlir.global internal constant @standard_output("\\00")
func.func private @getTensorFilename(index) -> !llvm.ptr
func.func @main() {
  %c0 = arith.constant 0 : index
  %file = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
  %m = sparse_tensor.new %file : !llvm.ptr to !matrix
  sparse_tensor.print %m : !matrix
  %out = llvm.mlir.addressof @standard_output : !llvm.ptr
  sparse_tensor.out %m, %out : !matrix, !llvm.ptr
  return
}"""
OTHERS = """
memref.global @blocks : memref<1x2xvector<4x4xf32>> = uninitialized
func.func private @rtsrand(i64) -> !llvm.ptr
func.func private @rtrand(!llvm.ptr, i64) -> i64
func.func private @shuffle(memref<?xi64>, !llvm.ptr) attributes {llvm.emit_c_interface}
func.func private @stdSortI64(index, memref<?xi64>) attributes {llvm.emit_c_interface}
func.func private @printMemref1dI64(memref<?xi64>) attributes {llvm.emit_c_interface}
func.func private @printMemref0dF32(memref<f32>) attributes {llvm.emit_c_interface}
func.func private @printMemrefShapeI64(memref<*xi64>) attributes {llvm.emit_c_interface}
func.func private @printMemrefVector4x4xf32(memref<1x2xvector<4x4xf32>>)
  attributes {llvm.emit_c_interface}
func.func private @printFlops(f64)
func.func @main() {
  %seed = arith.constant 1000 : i64
  %n = arith.constant 9 : index
  %some = arith.constant 5 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %generator = call @rtsrand(%seed) : (i64) -> !llvm.ptr
  %r = call @rtrand(%generator, %seed) : (!llvm.ptr, i64) -> i64
  vector.print %r : i64
  %m = memref.alloc(%n) : memref<?xi64>
  call @shuffle(%m, %generator) : (memref<?xi64>, !llvm.ptr) -> ()
  call @stdSortI64(%some, %m) : (index, memref<?xi64>) -> ()
  call @printMemref1dI64(%m) : (memref<?xi64>) -> ()
  %u = memref.cast %m : memref<?xi64> to memref<*xi64>
  call @printMemrefShapeI64(%u) : (memref<*xi64>) -> ()
  %x = arith.constant 0xFFC00000 : f32
  %cell = memref.alloca() : memref<f32>
  memref.store %x, %cell[] : memref<f32>
  call @printMemref0dF32(%cell) : (memref<f32>) -> ()
  %h = arith.constant dense<[0.1, -3.0]> : vector<2xf16>
  vector.print %h : vector<2xf16>
  vector.print %x : f32
  %blocks = memref.get_global @blocks : memref<1x2xvector<4x4xf32>>
  %v = arith.constant dense<2.5> : vector<4x4xf32>
  memref.store %v, %blocks[%c0, %c0] : memref<1x2xvector<4x4xf32>>
  memref.store %v, %blocks[%c0, %c1] : memref<1x2xvector<4x4xf32>>
  call @printMemrefVector4x4xf32(%blocks) : (memref<1x2xvector<4x4xf32>>) -> ()
  %flops = arith.constant 2.5e9 : f64
  call @printFlops(%flops) : (f64) -> ()
  return
}"""
RUNTIME = {
    "i8": memref_program("i8", "I8", [65, 66, 67, 68, 66, 10]),
    "i16": memref_program("i16", "I16", [1, -2, 3, 4, -2, 6]),
    "index": memref_program("index", "Ind", [1, -2, 3, 4, -2, 6]),
    "f16": memref_program("f16", "F16", REALS),
    "bf16": memref_program("bf16", "BF16", REALS),
    "f64": memref_program("f64", "F64", REALS),
    "c32": memref_program("complex<f32>", "C32", PAIRS),
    "sparse": SPARSE,
    "others": OTHERS,
}


@pytest.mark.parametrize("name", RUNTIME)
def test_the_standard_runtime_prints_as_upstreams(run, tmp_path, name):
    libraries = [llvm_folder("lib") / f"libmlir_{n}.so" for n in ("runner_utils", "c_runner_utils")]
    if not libraries[0].exists():
        pytest.skip("needs upstream's runner libraries")
    matrix = "%%MatrixMarket matrix coordinate real general\n3 4 3\n1 4 0.5\n2 1 -2\n3 4 7\n"
    (tmp_path / "m.mtx").write_text(matrix)
    code, lowered, errors = run("mlir-opt", "--sparsifier", RUNTIME[name])
    assert code == 0, errors
    void = "-entry-point-result=void"
    expected = run(
        "mlir-runner",
        f"{void} -shared-libs={libraries[0]},{libraries[1]}",
        lowered,
        TENSOR0="m.mtx",
    )
    assert expected[0] == 0
    assert run("mlirjit-runner", void, lowered, TENSOR0="m.mtx") == expected
    assert run("mlirjit-runner", void, RUNTIME[name], TENSOR0="m.mtx") == expected
