"""The rest of upstream's gpu dialect."""

import subprocess
import sys

import numpy as np
import pytest

import mlirjit as mj

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 8, 32, 70))


def per_thread(body, element="f32", attributions="", **options):
    """A kernel that gives %r from %v, for each thread %t."""
    array = f"memref<?x{element}>"
    return mj.compile(
        f"""gpu.module @device {{ gpu.func @k(%x: {array}) {attributions} kernel {{
          {CONSTANTS} %t = gpu.thread_id x
          %i = gpu.global_id x
          %v = memref.load %x[%i] : {array}
          {body}
          memref.store %r, %x[%i] : {array}
          gpu.return
        }} }}""",
        **options,
    ).k


def run(kernel, x, *shared):
    kernel[(2, len(x) // 2, *shared)](x := x.copy())
    return x.reshape(2, -1)


X = np.random.default_rng(0).integers(1, 50, 140).astype(np.float32)
BLOCKS = X.reshape(2, 70)


@pytest.mark.parametrize(
    ("op", "element", "combine"),
    [
        ("add %v uniform {}", "f32", np.add),
        ("maximumf %v {}", "f32", np.maximum),
        ("xor %v {}", "i32", np.bitwise_xor),
        ("minui %v {}", "i32", np.minimum),
        (
            "%v { ^both(%a: i32, %b: i32):\n%c = arith.ori %a, %b : i32\n"
            '"gpu.yield"(%c) : (i32) -> () }',
            "i32",
            np.bitwise_or,
        ),
    ],
)
def test_all_reduce(op, element, combine):
    x = X.astype(np.int32) if element == "i32" else X
    kernel = per_thread(
        f"%r = gpu.all_reduce {op} : ({element}) -> {element}", element, check_races=True
    )
    assert (run(kernel, x) == combine.reduce(x.reshape(2, 70), axis=1, keepdims=True)).all()


@pytest.mark.parametrize(
    ("cluster", "group"),
    [
        ("", lambda t: t // 32),
        ("cluster(size = 4)", lambda t: t // 4),
        ("cluster(size = 4, stride = 2)", lambda t: t // 8 * 2 + t % 2),
    ],
)
def test_subgroup_reduce_in_a_loop_and_a_branch(cluster, group):
    kernel = per_thread(f"""%r = scf.for %k = %c0 to %c2 step %c1 iter_args(%s = %v) -> f32 {{
      %takes_part = arith.cmpi uge, %t, %c8 : index
      %next = scf.if %takes_part -> f32 {{
        %sum = gpu.subgroup_reduce add %s {cluster} : (f32) -> f32
        scf.yield %sum : f32
      }} else {{ scf.yield %s : f32 }}
      scf.yield %next : f32
    }}""")
    t = np.arange(70)
    together = (group(t) == group(t)[:, None]) & (t >= 8) & (t[:, None] >= 8) | np.eye(
        70, dtype=bool
    )
    np.testing.assert_array_equal(run(kernel, X), BLOCKS @ together @ together)


@pytest.mark.parametrize(
    ("mode", "source"),
    [
        ("xor", lambda n: n ^ 3),
        ("up", lambda n: n - 3),
        ("down", lambda n: n + 3),
        ("idx", lambda n: n * 0 + 3),
    ],
)
def test_shuffle(mode, source):
    kernel = per_thread(f"""%offset = arith.constant 3 : i32
      %width = arith.constant 32 : i32
      %got, %valid = gpu.shuffle {mode} %v, %offset, %width : f32
      %less = arith.negf %got : f32
      %r = arith.select %valid, %got, %less : f32""")
    t = np.arange(70)
    lane = source(t % 32)
    other = t - t % 32 + lane
    is_valid = (lane >= 0) & (lane < 32) & (other < 70)
    np.testing.assert_array_equal(
        run(kernel, X), np.where(is_valid, BLOCKS[:, other % 70], -BLOCKS)
    )


def test_subgroup_ids():
    kernel = per_thread(
        """%lane = gpu.lane_id
        %group = gpu.subgroup_id : index
        %size = gpu.subgroup_size : index
        %groups = gpu.num_subgroups : index
        %r = affine.apply affine_map<()[a, b, c, d] -> (a + b * 100 + c * 1000 + d * 100000)>()
          [%lane, %group, %size, %groups]""",
        "index",
    )
    t = np.arange(70)
    assert (run(kernel, X.astype(int)) == t % 32 + t // 32 * 100 + 332_000).all()


def test_private_and_dynamic_shared_memory():
    space = "#gpu.address_space<workgroup>"
    kernel = per_thread(
        f"""%bytes = gpu.dynamic_shared_memory : memref<?xi8, {space}>
        %all = memref.view %bytes[%c8][] : memref<?xi8, {space}> to memref<70xf32, {space}>
        memref.store %v, %all[%t] : memref<70xf32, {space}>
        memref.store %v, %own[%c1] : memref<2xf32, 5>
        gpu.barrier
        %first = memref.load %all[%c0] : memref<70xf32, {space}>
        %mine = memref.load %own[%c1] : memref<2xf32, 5>
        %r = arith.subf %mine, %first : f32""",
        attributions="private(%own: memref<2xf32, 5>)",
    )
    np.testing.assert_array_equal(run(kernel, X, 288), BLOCKS - BLOCKS[:, :1])
    with pytest.raises(IndexError, match="view"):
        run(kernel, X, 280)


def test_narrow_indices_that_wrap_and_a_located_fault():
    kernel = per_thread("""%narrow = arith.index_cast %t : index to i8
      %shift = arith.constant 250 : i8
      %wrapped = arith.addi %narrow, %shift : i8
      %at = arith.index_castui %wrapped : i8 to index
      %w = memref.load %x[%at] : memref<?xf32>
      gpu.barrier
      %r = arith.addf %w, %v : f32""")
    x = np.arange(256, dtype=np.float32)
    kernel[1, 70](x)
    np.testing.assert_array_equal(x[:70], np.arange(70) + (np.arange(70) + 250) % 256)
    with pytest.raises(IndexError, match=r"index 253 .* block \(0, 0, 0\), thread \(3, 0, 0\)"):
        kernel[1, 70](x[:253])


HOST = f"""module attributes {{gpu.container_module}} {{
  gpu.module @main_kernel {{
    func.func private @rsqrtf(f32) -> f32
    memref.global "private" @cell : memref<f32, 3>
    gpu.func @main_kernel(%x: memref<8xf32>) kernel {{
      %t = gpu.thread_id x
      %cell = memref.get_global @cell : memref<f32, 3>
      %v = memref.load %x[%t] : memref<8xf32>
      memref.store %v, %cell[] : memref<f32, 3>
      gpu.barrier
      %w = memref.load %cell[] : memref<f32, 3>
      %r = func.call @rsqrtf(%w) : (f32) -> f32
      memref.store %r, %x[%t] : memref<8xf32>
      gpu.return
    }}
  }}
  func.func @main() {{
    {CONSTANTS} %four = arith.constant 4.0 : f32
    %host = memref.alloc() : memref<8xf32>
    %any = memref.cast %host : memref<8xf32> to memref<*xf32>
    gpu.host_register %any : memref<*xf32>
    %t0 = gpu.wait async
    %device, %t1 = gpu.alloc async [%t0] () : memref<8xf32>
    %t2 = gpu.memset async [%t1] %device, %four : memref<8xf32>, f32
    %t3 = gpu.launch_func async [%t2] @main_kernel::@main_kernel
      blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%device : memref<8xf32>)
    %t4 = gpu.memcpy async [%t3] %host, %device : memref<8xf32>, memref<8xf32>
    %t5 = gpu.dealloc async [%t4] %device : memref<8xf32>
    gpu.wait [%t5]
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c2, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {{
      %v = memref.load %host[%tx] : memref<8xf32>
      %small = arith.index_cast %sx : index to i8
      gpu.printf "%lld %lld %d %.1f\\n", %by, %tx, %small, %v : index, index, i8, f32
      gpu.terminator
    }}
    return
  }}
}}"""
PRINTED = "0 0 2 0.5\n0 1 2 4.0\n1 0 2 0.5\n1 1 2 4.0\n"


@pytest.mark.parametrize("pipeline", [None, "canonicalize,gpu-kernel-outlining"])
def test_a_host_program(pipeline, capsys):
    mj.compile(HOST, pipeline=pipeline).main()
    assert capsys.readouterr().out == PRINTED


def test_under_the_runner():
    code = "from mlirjit._cli.runner import main; raise SystemExit(main())"
    command = [sys.executable, "-c", code, "--entry-point-result=void"]
    assert subprocess.check_output(command, input=HOST, text=True) == PRINTED


def test_a_launch_checks_its_arguments():
    kernel = per_thread("%r = arith.negf %v : f32")
    assert kernel.signature == "(memref<?xf32>) -> ()"
    for call, message in (
        (lambda: kernel(X), r"k\[grid, block\]"),
        (lambda: kernel[1, 1](), "takes 1 argument, got 0"),
        (lambda: kernel[1, 1](X.astype(float)), r"argument 0 \(%x\)"),
        (lambda: mj.compile(HOST).main[1, 1], "not a kernel"),
    ):
        with pytest.raises(TypeError, match=message):
            call()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "func.func @f() -> index {\n%t = gpu.thread_id x\nreturn %t : index }",
            "outside a kernel",
        ),
        (
            "gpu.module @m { gpu.func @k() kernel {\nscf.forall (%i) in (2) { gpu.barrier }\n"
            "gpu.return } }",
            "cannot be inside",
        ),
    ],
)
def test_refusals(source, message):
    with pytest.raises(mj.CompileError, match=message) as error:
        mj.compile(source)
    assert error.value.line == 2


def test_a_race_through_a_vector_transfer():
    body = """memref.store %v, %s[%t] : memref<8xf32, 3>
      gpu.barrier
      %all = vector.transfer_read %s[%c0], %v : memref<8xf32, 3>, vector<8xf32>
      %r = vector.reduction <add>, %all : vector<8xf32> into f32"""
    shared = "workgroup(%s: memref<8xf32, 3>)"
    x = np.arange(8, dtype=np.float32)
    per_thread(body, "f32", shared, check_races=True)[1, 8](x)
    assert x.tolist() == [28] * 8
    with pytest.raises(mj.KernelError, match="races with"):
        per_thread(body.replace("gpu.barrier", ""), "f32", shared, check_races=True)[1, 8](x)
