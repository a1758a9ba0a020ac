"""Whatever is wrong with a source, compiling it raises, soon and clearly."""

import platform
import subprocess

import pytest
from helpers import function, identity, run_python, tool

import mlirjit as mj

SEVEN = "// naïve\n" + function("", "i32", "%k = arith.constant 7 : i32 // seven\nreturn %k : i32")
WINDOWS = SEVEN.replace("\n", "\r\n")
SAVED = {
    "bom": SEVEN.encode("utf-8-sig"),
    "crlf": WINDOWS.encode(),
    "cr": SEVEN.replace("\n", "\r").encode(),
    "utf-16": WINDOWS.encode("utf-16"),
    "utf-16-le": SEVEN.encode("utf-16-le"),
    "utf-16-be": SEVEN.encode("utf-16-be"),
    "utf-32": SEVEN.encode("utf-32"),
    "no-break": SEVEN.replace(" ", "\u00a0").encode(),
    "latin-1": SEVEN.replace(" ", "\u00a0\u00a0").encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, form):
    path = tmp_path / "модель é.mlir"
    path.write_bytes(SAVED[form])
    assert mj.compile(path).f() == mj.compile(SAVED[form]).f() == 7


def test_text_keeps_its_lines_and_its_strings(tmp_path):
    body = '%no = arith.constant false\n\u00a0cf.assert %no, "à\u00a0//b"\nreturn'
    path = tmp_path / "é.mlir"
    path.write_bytes(function("", "", body).replace("\n", "\r\n").encode("utf-16"))
    with pytest.raises(AssertionError) as caught:
        mj.compile(path).f()
    assert (caught.value.file, caught.value.line, caught.value.message) == (
        str(path),
        5,
        "à\u00a0//b",
    )
    assert mj.compile("\ufeffdefine i8 @f() {\r\n\u00a0ret i8 1\r\n}").f() == 1


def test_truncated_bytecode():
    whole = subprocess.check_output([tool("mlir-opt"), "--emit-bytecode"], input=SEVEN.encode())
    for length in range(1, len(whole)):
        with pytest.raises(mj.CompileError):
            mj.compile(whole[:length])


OLD_OPS = {
    "%r = addf %x, %x : f32": "arith.addf",
    "%r = constant 1 : i32": "arith.constant",
    "%r = arith.maxf %x, %x : f32": "arith.maximumf",
    "%r = linalg.init_tensor [4] : tensor<4xf32>": "tensor.empty",
    "linalg.elemwise_unary ins(%m : memref<4xf32>)": "linalg.elementwise",
    "linalg.matmul_transpose_b ins(%m : memref<4xf32>)": "indexing_maps",
    "%r = bufferization.to_memref %t : memref<4xf32>": "bufferization.to_buffer",
    "%r = bufferization.to_tensor %m : memref<4xf32>": "to tensor<",
    "%r = vector.splat %x : vector<4xf32>": "vector.broadcast",
    "%r = vector.extractelement %v[%c0 : index] : vector<4xf32>": "f32 from vector",
    "%r = vector.extract %v[0] : vector<4xf32>": "f32 from vector",
    "%r = llvm.mlir.null : !llvm.ptr": "llvm.mlir.zero",
    "%r = llvm.mlir.zero : !llvm.ptr<f32>": "write `!llvm.ptr`",
    "%r = memref.alloc() : memref<4xf32, offset: 0, strides: [1]>": "strided<",
    "%r = tensor.expand_shape %t [[0, 1]] : tensor<4xf32> into tensor<2x2xf32>": "output_shape [",
    "scf.parallel (%i) = (%c0) to (%c1) step (%c1) { scf.yield }": "with `scf.reduce`",
}
OLD_ARGUMENTS = "%x: f32, %m: memref<4xf32>, %t: tensor<4xf32>, %v: vector<4xf32>"
OLD = {function(OLD_ARGUMENTS, "", op + "\nreturn"): today for op, today in OLD_OPS.items()} | {
    "func @f() { return }": "func.func",
    "func.func @f(i32)": "func.func private",
    "llvm.mlir.global_ctors {ctors = [], priorities = []}": "data = [#llvm.zero]",
}


@pytest.mark.parametrize("source", OLD, ids=OLD.values())
def test_an_older_spelling_gets_todays(source):
    with pytest.raises(mj.CompileError) as caught:
        mj.compile(source)
    assert OLD[source] in str(caught.value).partition("\nhint: ")[2]


@pytest.mark.parametrize(
    ("pipeline", "today"),
    [
        ("convert-std-to-llvm", "convert-func-to-llvm"),
        ("builtin.module(func.func(cse,convert-scf-to-std))", "convert-scf-to-cf"),
        ("convert-memref-to-llvm", "finalize-memref-to-llvm"),
        ("convert-linalg-to-llvm", "convert-linalg-to-loops"),
        ("func.func(linalg-bufferize)", "one-shot-bufferize"),
        ("buffer-deallocation", "buffer-deallocation-pipeline"),
    ],
)
def test_a_removed_pass_gets_todays(pipeline, today):
    with pytest.raises(mj.CompileError, match=f"is gone; use `{today}"):
        mj.compile(SEVEN, pipeline=pipeline)


def assembly(text, constraints):
    return f'%r = llvm.inline_asm has_side_effects "{text}", "{constraints}" : () -> i32'


UNCOMPILABLE = {
    "intrinsic": '%r = llvm.call_intrinsic "llvm.riscv.orc.b"(%x) : (i32) -> i32',
    "scalable": "%v = vector.broadcast %x : i32 to vector<[4]xi32> %r = arith.addi %x, %x : i32",
    "vscale": "%s = vector.vscale %r = arith.index_cast %s : index to i32",
    "mnemonic": assembly("frobnicate $0", "=r"),
    "operand": assembly("mov $3, $0", "=r"),
    "constraint": assembly("nop", "={bogus}"),
    "no output": assembly("nop", "r"),
}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the messages are x86's")
@pytest.mark.parametrize("name", UNCOMPILABLE)
def test_what_would_end_the_process_is_a_compile_error(name):
    with pytest.raises(mj.CompileError) as caught:
        mj.compile(function("%x: i32", "i32", UNCOMPILABLE[name] + "\nreturn %r : i32"))
    assert caught.value.line == 4
    assert mj.compile(SEVEN).f() == 7


def test_no_signal_handler_stays_installed():
    script = f"""
        import mlirjit
        caught = lambda: [line for line in open("/proc/self/status") if "SigCgt" in line][0]
        mask = lambda: int(caught().split()[1], 16) & 0x7FFFFFFF  # glibc keeps the rest for threads
        before = mask()
        mlirjit.compile({SEVEN!r}).f()
        print(mask() == before)"""
    assert run_python(script) == "True\n"


def attribute(text):
    return f"module attributes {{my.value = {text}}} {{}}"


def aliases(count, form):
    links = "".join(f"#a{i + 1} = [{form.format(f'#a{i}')}]\n" for i in range(count))
    return f"#a0 = 1\n{links}{attribute(f'#a{count}')}"


# Each makes a source from a size; a size that compiles; one that is past the limit.
LIMITS = {
    "modules": (lambda n: "module {" * n + "}" * n, 900, 10**6),
    "types": (lambda n: attribute("tuple<" * n + "i32" + ">" * n), 900, 10**6),
    "aliases": (lambda n: aliases(n, "{0}"), 900, 10**5),
    "doubling aliases": (lambda n: aliases(n, "{0}, {0}"), 10, 100),
    "affine terms": (
        lambda n: attribute(f"affine_map<(i) -> ({'i floordiv 2 + ' * n}1)>"),
        500,
        10**5,
    ),
    "vector": (lambda n: f"func.func private @g(vector<{n}x2xf32>)", 8192, 8193),
    "global": (lambda n: f"memref.global @g : memref<{n}xi32> = dense<1>", 10**6, 10**10),
}


@pytest.mark.parametrize("name", LIMITS)
def test_limits(name):
    make, within, past = LIMITS[name]
    assert list(mj.compile(make(within))) == []
    with pytest.raises(mj.CompileError, match="limited to") as caught:
        mj.compile(make(past))
    assert caught.value.line
    assert len(str(caught.value)) < 1000


def test_deep_loops_within_the_limit():
    loops = "".join(f"scf.for %i{i} = %c0 to %n step %c1 {{\n" for i in range(200))
    body = loops + "%old = memref.atomic_rmw addi %k, %m[] : (i64, memref<i64>) -> i64" + "}" * 200
    f = mj.compile(function("%n: index, %k: i64, %m: memref<i64>", "", body + "\nreturn")).f
    total = memoryview(bytearray(8)).cast("q", [])
    f(1, 5, total)
    assert total[()] == 5


def test_a_function_too_large_to_optimise_still_has_fast_loops():
    steps = [f"%v{i + 1} = arith.divui %v{i}, %one : i64" for i in range(3000)]
    body = "\n".join([*steps, "linalg.fill ins(%v3000 : i64) outs(%m : memref<?xi64>)", "return"])
    module = mj.compile(
        function("%v0: i64, %one: i64, %m: memref<?xi64>", "", body), parallel=False
    )
    m = memoryview(bytearray(80)).cast("q")
    module.f(9, 1, m)
    assert m.tolist() == [9] * 10
    assert all(sign in module.ir("llvm") for sign in ("optnone", " x i64>"))


def test_a_large_global_costs_nothing_until_it_is_touched():
    source = """memref.global @zeros : memref<100000000xi32> = dense<0>
                memref.global constant @nothing : memref<100000000xi32> = dense<0>
                memref.global constant @halves : memref<300x300xf32> = dense<0.5>
             """ + identity("i32")
    script = f"""
        import resource, numpy, mlirjit as mj
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        mj.compile({identity("i32")!r})
        before = peak()
        symbols = mj.compile({source!r}).symbols
        symbols["zeros"][-1] += 3
        assert (symbols["zeros"][-1], symbols["nothing"][-1]) == (3, 0)
        assert symbols["halves"].sum() == 45000
        print(peak() - before)"""
    assert float(run_python(script)) < 30
