import numpy as np
import pytest
from helpers import function, random

import mlirjit as mj

pytestmark = pytest.mark.parametrize("opt_level", [0, 3])


def test_tosa(opt_level):
    body = """%zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
      %p = tosa.matmul %a, %b, %zero, %zero
        : (tensor<1x4x3xf32>, tensor<1x3x5xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x5xf32>
      %q = tosa.add %p, %bias : (tensor<1x4x5xf32>, tensor<1x1x?xf32>) -> tensor<1x4x5xf32>
      %s = tosa.sigmoid %q : (tensor<1x4x5xf32>) -> tensor<1x4x5xf32>
      %m = tosa.reduce_max %s {axis = 2 : i32} : (tensor<1x4x5xf32>) -> tensor<1x4x1xf32>
      %shape = tosa.const_shape {values = dense<[2, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
      %r = tosa.reshape %m, %shape : (tensor<1x4x1xf32>, !tosa.shape<2>) -> tensor<2x2xf32>
      return %r : tensor<2x2xf32>"""
    arguments = "%a: tensor<1x4x3xf32>, %b: tensor<1x3x5xf32>, %bias: tensor<1x1x?xf32>"
    f = mj.compile(function(arguments, "tensor<2x2xf32>", body), opt_level=opt_level).f
    a, b = random((1, 4, 3), np.float32), random((1, 3, 5), np.float32)
    for bias in (random((1, 1, 5), np.float32), random((1, 1, 1), np.float32)):
        expected = (1 / (1 + np.exp(-(a @ b + bias)))).max(2).reshape(2, 2)
        np.testing.assert_allclose(f(a, b, bias), expected, rtol=1e-5)


def test_sparse_tensors_are_dense_arrays_outside(opt_level):
    csr = "#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>\n"
    sparse = "tensor<?x?xf64, #csr>"
    body = f"""%y = linalg.matvec ins(%a, %x : {sparse}, tensor<?xf64>)
                    outs(%start : tensor<?xf64>) -> tensor<?xf64>
               %n = sparse_tensor.number_of_entries %a : {sparse}
               return %y, %n, %a : tensor<?xf64>, index, {sparse}"""
    arguments = f"%a: {sparse}, %x: tensor<?xf64>, %start: tensor<?xf64>"
    source = csr + function(arguments, f"tensor<?xf64>, index, {sparse}", body)
    a, x, start = np.maximum(random((30, 40)) - 1, 0), random(40), np.zeros(30)
    y, entries, same = mj.compile(source, opt_level=opt_level).f(a, x, start)
    np.testing.assert_allclose(y, a @ x, atol=1e-13)
    np.testing.assert_array_equal(same, a)
    assert entries == np.count_nonzero(a)
    assert not start.any()


@pytest.mark.parametrize("t", ["tensor<2xi32>", "tensor<?xi32>"])
def test_ml_program_globals_keep_state(opt_level, t):
    source = f"""
    ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : {t}
    ml_program.global private @scale(dense<10> : tensor<2xi32>) : {t}
    ml_program.global private mutable @calls(0 : i64) : i64
    func.func @f() -> ({t}, i64) {{
      %old = ml_program.global_load @state : {t}
      %scale = ml_program.global_load_const @scale : {t}
      %new = arith.muli %old, %scale : {t}
      ml_program.global_store @state = %new : {t}
      %n = ml_program.global_load @calls : i64
      %one = arith.constant 1 : i64
      %more = arith.addi %n, %one : i64
      ml_program.global_store @calls = %more : i64
      return %old, %more : {t}, i64
    }}"""
    f = mj.compile(source, opt_level=opt_level).f
    calls = [f() for _ in range(3)]
    assert [(old.tolist(), n) for old, n in calls] == [([1, 2], 1), ([10, 20], 2), ([100, 200], 3)]


def test_dense_resource(opt_level):
    weights = np.array([1.5, -2, 4], np.float32)
    body = """%w = arith.constant dense_resource<weights> : tensor<3xf32>
              %r = arith.mulf %w, %x : tensor<3xf32>
              return %r : tensor<3xf32>"""
    data = f"0x04000000{weights.tobytes().hex()}"
    blob = f'{{-# dialect_resources: {{builtin: {{weights: "{data}"}}}} #-}}'
    f = mj.compile(
        function("%x: tensor<3xf32>", "tensor<3xf32>", body) + blob, opt_level=opt_level
    ).f
    np.testing.assert_array_equal(f(weights), weights**2)


def test_affine_index_ub_and_llvm_together(opt_level):
    source = """
    llvm.func @twice(%x: i64) -> i64 {
      %r = llvm.add %x, %x : i64
      llvm.return %r : i64
    }
    func.func @f(%m: memref<?xi64>, %n: index) {
      %unused = ub.poison : i64
      %three = index.constant 3
      affine.for %i = 0 to %n {
        %q = index.ceildivs %i, %three
        %v = index.casts %q : index to i64
        %w = llvm.call @twice(%v) : (i64) -> i64
        affine.store %w, %m[symbol(%n) - 1 - %i] : memref<?xi64>
      }
      return
    }"""
    module, m = mj.compile(source, opt_level=opt_level), np.zeros(8, int)
    module.f(m, 8)
    assert m.tolist() == [2 * -(-i // 3) for i in reversed(range(8))]
    assert module.twice(21) == 42


def test_vector(opt_level):
    body = """%zero = arith.constant 0.0 : f32
      %zeros = arith.constant dense<0.0> : vector<4xf32>
      %v = vector.transfer_read %x[%c0, %c0], %zero : tensor<?x?xf32>, vector<4x8xf32>
      %sums = vector.multi_reduction <add>, %v, %zeros [1] : vector<4x8xf32> to vector<4xf32>
      %start = arith.constant dense<0.0> : vector<f32>
      %running, %last = vector.scan <add>, %sums, %start {inclusive = true, reduction_dim = 0}
        : vector<4xf32>, vector<f32>
      %mask = vector.create_mask %n : vector<4xi1>
      %r = vector.mask %mask {
        vector.transfer_write %running, %y[%c0] : vector<4xf32>, tensor<4xf32>
      } : vector<4xi1> -> tensor<4xf32>
      return %r : tensor<4xf32>"""
    source = function("%x: tensor<?x?xf32>, %y: tensor<4xf32>, %n: index", "tensor<4xf32>", body)
    x = np.arange(15, dtype=np.float32).reshape(3, 5)
    result = mj.compile(source, opt_level=opt_level).f(x, np.full(4, -1, np.float32), 3)
    assert result.tolist() == [*x.sum(1).cumsum(), -1]


def test_writing_one_row_keeps_the_others(opt_level):
    body = """%v = arith.constant dense<7.0> : vector<2xf64>
              %r = vector.transfer_write %v, %t[%c0, %c0] : vector<2xf64>, tensor<2x2xf64>
              return %r : tensor<2x2xf64>"""
    f = mj.compile(function("%t: tensor<2x2xf64>", "tensor<2x2xf64>", body), opt_level=opt_level).f
    assert f(np.array([[1.0, 2], [3, 4]])).tolist() == [[7, 7], [3, 4]]


def test_tensor_ops(opt_level):
    t = "tensor<?xf64>"
    body = f"""%nine = arith.constant 9.0 : f64
               %padded = tensor.pad %x low[1] high[%n] {{
                 ^fill(%i: index): tensor.yield %nine : f64
               }} : {t} to {t}
               %counted = tensor.generate %n {{
                 ^each(%i: index):
                   %v = tensor.extract %x[%i] : {t}
                   %w = arith.negf %v : f64
                   tensor.yield %w : f64
               }} : {t}
               %joined = tensor.concat dim(0) %padded, %counted : ({t}, {t}) -> {t}
               %part = tensor.extract_slice %joined[0] [4] [2] : {t} to tensor<4xf64>
               return %joined, %part : {t}, tensor<4xf64>"""
    f = mj.compile(
        function(f"%x: {t}, %n: index", f"{t}, tensor<4xf64>", body), opt_level=opt_level
    ).f
    joined, part = f(np.array([1.0, 2, 3]), 2)
    assert (joined.tolist(), part.tolist()) == ([9, 1, 2, 3, 9, 9, -1, -2], [9, 2, 9, -1])


def test_recursion_on_tensors_and_branches(opt_level):
    t = "tensor<2xi64>"
    body = f"""%done = arith.cmpi eq, %n, %c0 : index
               cf.cond_br %done, ^end(%x : {t}), ^again
             ^again:
               %less = arith.subi %n, %c1 : index
               %inner = call @f(%x, %less) : ({t}, index) -> {t}
               %sum = arith.addi %inner, %x : {t}
               cf.br ^end(%sum : {t})
             ^end(%r: {t}):
               return %r : {t}"""
    f = mj.compile(function(f"%x: {t}, %n: index", t, body), opt_level=opt_level).f
    assert f(np.array([1, 2]), 4).tolist() == [5, 10]


def test_a_buffer_named_as_a_tensor_before_it_is_filled(opt_level):
    body = """%m = memref.alloc() : memref<2xf64>
              %filled = bufferization.to_tensor %m : memref<2xf64> to tensor<2xf64>
              memref.copy %x, %m : memref<2xf64> to memref<2xf64>
              %before = bufferization.to_tensor %x : memref<2xf64> to tensor<2xf64>
              %zero = arith.constant 0.0 : f64
              memref.store %zero, %x[%c0] : memref<2xf64>
              return %filled, %before : tensor<2xf64>, tensor<2xf64>"""
    source = function("%x: memref<2xf64>", "tensor<2xf64>, tensor<2xf64>", body)
    results = mj.compile(source, opt_level=opt_level).f(np.array([1.0, 2.0]))
    assert [result.tolist() for result in results] == [[1, 2], [1, 2]]


def test_one_constant_printed_twice(opt_level, capsys):
    source = "func.func private @printMemrefI32(tensor<*xi32>)\n" + function(
        "",
        "",
        """%k = arith.constant dense<[1, 2]> : tensor<2xi32>
           %u = tensor.cast %k : tensor<2xi32> to tensor<*xi32>
           call @printMemrefI32(%u) : (tensor<*xi32>) -> ()
           call @printMemrefI32(%u) : (tensor<*xi32>) -> ()
           return""",
    )
    mj.compile(source, opt_level=opt_level).f()
    assert capsys.readouterr().out.count("[1,  2]\n") == 2


@pytest.mark.parametrize("name", ["expf", "erff", "malloc", "memcpy", "mlirjit_alloc", "_mlir_f"])
def test_a_users_function_does_not_replace_a_library_one(opt_level, name):
    source = f"func.func @{name}(%x: f32) -> f32 {{ return %x : f32 }}\n" + function(
        "%x: f32, %t: tensor<?xf32>",
        "f32, f32, f32, tensor<?xf32>",
        f"""%e = math.exp %x : f32
            %r = math.erf %x : f32
            %own = call @{name}(%x) : (f32) -> f32
            %u = tensor.insert %x into %t[%c0] : tensor<?xf32>
            return %e, %r, %own, %u : f32, f32, f32, tensor<?xf32>""",
    )
    module = mj.compile(source, opt_level=opt_level)
    *numbers, array = module.f(1.0, np.zeros(2, np.float32))
    assert numbers == pytest.approx([np.e, 0.8427008, 1])
    assert (array.tolist(), module[name](3.0)) == ([1, 0], 3)


def test_tensors_in_tasks(opt_level):
    """The caller overwrites the captured tensor while the tasks may still be reading it."""
    t = "tensor<?xf64>"
    body = f"""%y = arith.addf %x, %x : {t}
      %first, %square = async.execute -> !async.value<{t}> {{
        %0 = arith.mulf %y, %y : {t}
        async.yield %0 : {t}
      }}
      %second, %sum = async.execute (%square as %s: !async.value<{t}>) -> !async.value<{t}> {{
        %0 = arith.addf %s, %y : {t}
        async.yield %0 : {t}
      }}
      %filled = linalg.fill ins(%v : f64) outs(%y : {t}) -> {t}
      %a = async.await %sum : !async.value<{t}>
      %b = async.await %square : !async.value<{t}>
      return %a, %b, %filled : {t}, {t}, {t}"""
    source = function(f"%x: {t}, %v: f64", f"{t}, {t}, {t}", body)
    f, x = mj.compile(source, opt_level=opt_level).f, random(100_000)
    for _ in range(20):
        np.testing.assert_allclose(f(x, 7.0), [4 * x * x + 2 * x, 4 * x * x, 0 * x + 7], atol=1e-12)


def test_tensors_in_async_functions(opt_level):
    t, value = "tensor<?xf64>", "!async.value<tensor<?xf64>>"
    source = f"""async.func private @twice(%x: {t}) -> {value} {{
      %0 = arith.addf %x, %x : {t}
      async.return %0 : {t}
    }}"""
    body = f"""%v = async.call @twice(%x) : ({t}) -> {value}
      %r = async.await %v : {value}
      return %r : {t}"""
    f = mj.compile(source + function(f"%x: {t}", t, body), opt_level=opt_level).f
    assert f(np.arange(3.0)).tolist() == [0, 2, 4]
