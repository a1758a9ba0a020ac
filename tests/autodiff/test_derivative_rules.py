"""Each kind of op, differentiated in both modes through a Module's Function."""

import math
import pickle

import numpy as np
import pytest
from slopes import differences, matches_differences

import mlirjit as mj

UNARY = """arith.negf math.absf math.sqrt math.rsqrt math.cbrt math.exp math.exp2 math.expm1
math.log math.log2 math.log10 math.log1p math.sin math.cos math.tan math.asin math.acos math.atan
math.sinh math.cosh math.tanh math.asinh math.atanh math.erf math.erfc math.floor math.ceil
math.round math.roundeven math.trunc"""
BINARY = """arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf arith.minimumf
arith.maxnumf arith.minnumf math.powf math.atan2 math.copysign"""
BODIES = {
    **{op: f"%r = {op} %x : f64" for op in UNARY.split()},
    **{op: f"%r = {op} %y, %x : f64" for op in BINARY.split()},
    "math.acosh": "%r = math.acosh %y : f64",
    "math.fma": "%r = math.fma %x, %y, %z : f64",
    "math.clampf": "%r = math.clampf %z to [%x, %y] : f64",
    "math.fpowi": "%n = arith.constant -3 : i32\n%r = math.fpowi %x, %n : f64, i32",
    "math.sincos": "%s, %c = math.sincos %x : f64\n%r = arith.divf %s, %c : f64",
    "arith.select": "%c = arith.cmpf olt, %x, %z : f64\n%r = arith.select %c, %x, %y : f64",
}


@pytest.fixture(scope="module")
def rules():
    return mj.compile(
        "".join(
            f'func.func @"{name}"(%x: f64, %y: f64, %z: f64) -> f64 {{\n{body}\nreturn %r : f64 }}'
            for name, body in BODIES.items()
        )
    )


@pytest.mark.parametrize("name", BODIES)
def test_rule(rules, name):
    function = rules[name]
    for point in ((0.37, 1.61, 0.9), (0.83, 1.2, -0.4), (0.2, 2.9, 3.3)):
        gradient = mj.grad(function, (0, 1, 2))(*point)
        assert gradient == pytest.approx([differences(function, point, i) for i in range(3)], 1e-6)
        assert mj.jvp(function, point, (1, 2, 3))[1] == pytest.approx(np.dot(gradient, (1, 2, 3)))


CONSTANTS = """%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%c6 = arith.constant 6 : index
%zero = arith.constant 0.0 : f64
%one = arith.constant 1.0 : f64
"""
ON_MEMREFS = {
    "casts": """
      %v = memref.load %x[%c1] : memref<6xf64>
      %s = arith.mulf %v, %k : f64
      %t = arith.truncf %zero : f64 to f32
      %w = arith.extf %t : f32 to f64
      %r = arith.addf %s, %w : f64""",
    "affine": """
      %r = affine.for %i = 1 to 6 step 2 iter_args(%s = %k) -> f64 {
        %a = affine.load %x[%i - 1] : memref<6xf64>
        %p = arith.mulf %a, %s : f64
        affine.if affine_set<(d0) : (d0 - 2 >= 0)>(%i) {
          affine.store %p, %x[%i - 1] : memref<6xf64>
          affine.store %p, %x[4] : memref<6xf64>
        }
        affine.yield %p : f64
      }""",
    "blocks": """
      cf.br ^head(%c0, %k : index, f64)
    ^head(%i: index, %s: f64):
      %more = arith.cmpi slt, %i, %c6 : index
      cf.cond_br %more, ^body, ^end(%s : f64)
    ^body:
      %v = memref.load %x[%i] : memref<6xf64>
      %p = arith.mulf %v, %s : f64
      %next = arith.addi %i, %c1 : index
      %large = arith.cmpf ogt, %v, %one : f64
      cf.cond_br %large, ^end(%p : f64), ^head(%next, %p : index, f64)
    ^end(%r: f64):""",
    "while with work in its test": """
      %r, %n = scf.while (%s = %k, %i = %c0) : (f64, index) -> (f64, index) {
        %v = memref.load %x[%i] : memref<6xf64>
        %t = math.fma %s, %v, %s : f64
        %more = arith.cmpf olt, %v, %one : f64
        scf.condition(%more) %t, %i : f64, index
      } do {
      ^body(%t: f64, %i: index):
        %u = math.sin %t : f64
        %next = arith.addi %i, %c1 : index
        scf.yield %u, %next : f64, index
      }""",
    "switch": """
      %r = scf.for %i = %c0 to %c6 step %c1 iter_args(%s = %k) -> f64 {
        %v = memref.load %x[%i] : memref<6xf64>
        %t = scf.index_switch %i -> f64
        case 1 { scf.yield %v : f64 }
        default { %p = arith.mulf %v, %s : f64
                  scf.yield %p : f64 }
        scf.yield %t : f64
      }""",
    "parallel": """
      %r = scf.parallel (%i, %j) = (%c0, %c1) to (%c6, %c6) step (%c1, %c2) init (%k) -> f64 {
        %a = memref.load %x[%i] : memref<6xf64>
        %b = memref.load %x[%j] : memref<6xf64>
        %p = math.fma %a, %b, %k : f64
        %q = math.sin %p : f64
        scf.reduce(%q : f64) {
        ^sum(%l: f64, %m: f64):
          %s = arith.addf %l, %m : f64
          scf.reduce.return %s : f64
        }
      }""",
    "parallel product": """
      %r = scf.parallel (%i) = (%c0) to (%c6) step (%c1) init (%k) -> f64 {
        %a = memref.load %x[%i] : memref<6xf64>
        scf.reduce(%a : f64) {
        ^product(%l: f64, %m: f64):
          %s = arith.mulf %l, %m : f64
          scf.reduce.return %s : f64
        }
      }""",
    "forall with an atomic sum": """
      %sum = memref.alloca() : memref<f64>
      memref.store %k, %sum[] : memref<f64>
      scf.forall (%i) in (6) {
        %a = memref.load %x[%i] : memref<6xf64>
        %p = math.fma %a, %a, %k : f64
        memref.store %p, %x[%i] : memref<6xf64>
        %old = memref.atomic_rmw addf %p, %sum[] : (f64, memref<f64>) -> f64
      }
      %r = memref.load %sum[] : memref<f64>""",
    "views and copies": """
      %m = memref.expand_shape %x [[0, 1]] output_shape [2, 3] : memref<6xf64> into memref<2x3xf64>
      %row = memref.subview %m[1, 0] [1, 3] [1, 1]
        : memref<2x3xf64> to memref<3xf64, strided<[1], offset: 3>>
      %odd = memref.subview %x[1] [3] [2] : memref<6xf64> to memref<3xf64, strided<[2], offset: 1>>
      %t = memref.alloc() : memref<3xf64>
      memref.copy %odd, %t : memref<3xf64, strided<[2], offset: 1>> to memref<3xf64>
      memref.store %k, %t[%c2] : memref<3xf64>
      memref.copy %t, %row : memref<3xf64> to memref<3xf64, strided<[1], offset: 3>>
      memref.dealloc %t : memref<3xf64>
      %out = memref.alloca() : memref<f64>
      linalg.fill ins(%k : f64) outs(%out : memref<f64>)
      linalg.dot ins(%row, %odd : memref<3xf64, strided<[1], offset: 3>>,
        memref<3xf64, strided<[2], offset: 1>>) outs(%out : memref<f64>)
      %r = memref.load %out[] : memref<f64>""",
    "vectors": """
      %v = vector.transfer_read %x[%c2], %one : memref<6xf64>, vector<8xf64>
      %ks = vector.broadcast %k : f64 to vector<8xf64>
      %w = vector.fma %v, %ks, %v : vector<8xf64>
      %e = math.sin %w : vector<8xf64>
      %s = vector.shuffle %e, %v [0, 9, 2, 2] : vector<8xf64>, vector<8xf64>
      vector.store %s, %x[%c1] : memref<6xf64>, vector<4xf64>
      vector.transfer_write %s, %x[%c2] : vector<4xf64>, memref<6xf64>
      %l = vector.load %x[%c0] : memref<6xf64>, vector<4xf64>
      %i = vector.insert %k, %l[3] : f64 into vector<4xf64>
      %p = vector.reduction <mul>, %i : vector<4xf64> into f64
      %big = vector.reduction <maximumf>, %e : vector<8xf64> into f64
      %q = arith.mulf %p, %big : f64
      %r = vector.reduction <add>, %e, %q : vector<8xf64> into f64""",
    "vector matrices": """
      %v = vector.load %x[%c0] : memref<6xf64>, vector<6xf64>
      %a = vector.shape_cast %v : vector<6xf64> to vector<2x3xf64>
      %b = vector.transpose %a, [1, 0] : vector<2x3xf64> to vector<3x2xf64>
      %row = vector.extract %b[1] : vector<2xf64> from vector<3x2xf64>
      %o = vector.outerproduct %row, %row : vector<2xf64>, vector<2xf64>
      %c = vector.contract {iterator_types = ["parallel", "parallel", "reduction"],
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                         affine_map<(i, j, k) -> (i, j)>]}
        %a, %b, %o : vector<2x3xf64>, vector<3x2xf64> into vector<2x2xf64>
      %r = vector.multi_reduction <mul>, %c, %k [0, 1] : vector<2x2xf64> to f64""",
    "masks and gathers": """
      %mask = vector.create_mask %c2 : vector<4xi1>
      %ks = vector.broadcast %k : f64 to vector<4xf64>
      %v = vector.maskedload %x[%c1], %mask, %ks
        : memref<6xf64>, vector<4xi1>, vector<4xf64> into vector<4xf64>
      %w = arith.mulf %v, %v : vector<4xf64>
      vector.maskedstore %x[%c2], %mask, %w : memref<6xf64>, vector<4xi1>, vector<4xf64>
      %at = arith.constant dense<[3, 3, 0, 1]> : vector<4xi32>
      %g = vector.gather %x[%c0][%at], %mask, %w
        : memref<6xf64>, vector<4xi32>, vector<4xi1>, vector<4xf64> into vector<4xf64>
      %r = vector.reduction <add>, %g : vector<4xf64> into f64""",
    "caches": """
      %tape = "enzyme.init"() : () -> !enzyme.Cache<f64>
      %c40 = arith.constant 40 : index
      scf.for %i = %c0 to %c40 step %c1 {
        %j = arith.remui %i, %c6 : index
        %v = memref.load %x[%j] : memref<6xf64>
        "enzyme.push"(%tape, %v) : (!enzyme.Cache<f64>, f64) -> ()
      }
      %r = scf.for %i = %c0 to %c40 step %c1 iter_args(%s = %k) -> f64 {
        %v = "enzyme.pop"(%tape) : (!enzyme.Cache<f64>) -> f64
        %t = math.fma %s, %k, %v : f64
        scf.yield %t : f64
      }""",
}
X = np.array([0.7, -1.3, 0.4, 2.1, -0.6, 1.6])


@pytest.mark.parametrize("name", ON_MEMREFS)
def test_on_memrefs(name):
    head = "func.func @f(%x: memref<6xf64>, %k: f64) -> f64 {\n"
    module = mj.compile(f"{head}{CONSTANTS}{ON_MEMREFS[name]}\nreturn %r : f64 }}")
    matches_differences(module.f, X, 0.31)
    expected = differences(mj.grad(module.f), [X, 0.31], 0)
    np.testing.assert_allclose(mj.hessian(module.f)(X.copy(), 0.31), expected, 1e-5, 1e-7)


M = "tensor<4x4xf64>"
ON_TENSORS = {
    "matmul": f"""
      %p = linalg.matmul ins(%a, %b : {M}, {M}) outs(%a : {M}) -> {M}
      %r = math.tanh %p : {M}""",
    "slices": f"""
      %s = tensor.extract_slice %a[1, 0] [2, 2] [2, 1] : {M} to tensor<2x2xf64>
      %v = tensor.extract %b[%c1, %c2] : {M}
      %p = tensor.pad %s low[1, 0] high[1, 2] {{
      ^pad(%i: index, %j: index):
        tensor.yield %v : f64
      }} : tensor<2x2xf64> to {M}
      %t = tensor.insert_slice %s into %b[0, 1] [2, 2] [1, 1] : tensor<2x2xf64> into {M}
      %u = tensor.insert %v into %t[%c0, %c0] : {M}
      %r = arith.mulf %p, %u : {M}""",
    "reshapes": f"""
      %flat = tensor.collapse_shape %a [[0, 1]] : {M} into tensor<16xf64>
      %wide = tensor.expand_shape %flat [[0, 1]] output_shape [2, 8]
        : tensor<16xf64> into tensor<2x8xf64>
      %s = tensor.extract_slice %wide[0, 3] [2, 4] [1, 1] : tensor<2x8xf64> to tensor<2x4xf64>
      %c = tensor.concat dim(0) %s, %s : (tensor<2x4xf64>, tensor<2x4xf64>) -> {M}
      %e = tensor.empty() : {M}
      %t = linalg.transpose ins(%c : {M}) outs(%e : {M}) permutation = [1, 0]
      %r = arith.divf %t, %b : {M}""",
    "generate": f"""
      %r = tensor.generate {{
      ^at(%i: index, %j: index):
        %u = tensor.extract %a[%j, %i] : {M}
        %v = tensor.extract %b[%i, %c1] : {M}
        %p = arith.mulf %u, %v : f64
        tensor.yield %p : f64
      }} : {M}""",
    "softmax": f"%r = linalg.softmax dimension(1) ins(%a : {M}) outs(%b : {M}) -> {M}",
    "convolution": f"""
      %k = tensor.extract_slice %b[0, 0] [2, 2] [1, 1] : {M} to tensor<2x2xf64>
      %o = tensor.extract_slice %b[1, 1] [3, 3] [1, 1] : {M} to tensor<3x3xf64>
      %c = linalg.conv_2d ins(%a, %k : {M}, tensor<2x2xf64>) outs(%o : tensor<3x3xf64>)
        -> tensor<3x3xf64>
      %r = tensor.insert_slice %c into %a[0, 0] [3, 3] [1, 1] : tensor<3x3xf64> into {M}""",
    "pooling": f"""
      %x = tensor.expand_shape %a [[0, 1], [2, 3]] output_shape [1, 4, 4, 1]
        : {M} into tensor<1x4x4x1xf64>
      %low = arith.constant dense<-9.0> : tensor<1x3x3x1xf64>
      %window = tensor.empty() : tensor<2x2xf64>
      %p = linalg.pooling_nhwc_max ins(%x, %window : tensor<1x4x4x1xf64>, tensor<2x2xf64>)
        outs(%low : tensor<1x3x3x1xf64>) -> tensor<1x3x3x1xf64>
      %c = tensor.collapse_shape %p [[0, 1], [2, 3]] : tensor<1x3x3x1xf64> into tensor<3x3xf64>
      %r = tensor.insert_slice %c into %b[0, 0] [3, 3] [1, 1] : tensor<3x3xf64> into {M}""",
    "loop": f"""
      %r, %q = scf.for %i = %c0 to %c6 step %c2 iter_args(%s = %a, %t = %b) -> ({M}, {M}) {{
        %p = arith.mulf %s, %t : {M}
        %u = math.sin %p : {M}
        scf.yield %t, %u : {M}, {M}
      }}""",
    "forall": f"""
      %r = scf.forall (%i) in (4) shared_outs(%o = %b) -> {M} {{
        %row = tensor.extract_slice %a[%i, 0] [1, 4] [1, 1] : {M} to tensor<4xf64>
        %first = tensor.extract_slice %a[0, 0] [4, 1] [1, 1] : {M} to tensor<4xf64>
        %p = arith.mulf %row, %first : tensor<4xf64>
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %p into %o[%i, 0] [1, 4] [1, 1] : tensor<4xf64> into {M}
        }}
      }}""",
    "tosa": f"""
      %s = tosa.sigmoid %a : ({M}) -> {M}
      %m = tosa.reduce_max %b {{axis = 1 : i32}} : ({M}) -> tensor<4x1xf64>
      %r = tosa.sub %s, %m : ({M}, tensor<4x1xf64>) -> {M}""",
}


@pytest.mark.parametrize("name", ON_TENSORS)
def test_on_tensors(name):
    head = f"func.func @f(%a: {M}, %b: {M}) -> {M} {{\n"
    module = mj.compile(f"{head}{CONSTANTS}{ON_TENSORS[name]}\nreturn %r : {M} }}")
    matches_differences(module.f, *np.random.default_rng(0).uniform(0.5, 1.5, (2, 4, 4)))


def test_the_gradient_of_a_matmul_is_matmuls_and_a_parallel_loop_stays_one():
    @mj.jit
    def product(a, b):
        return np.tanh(a @ b).sum()

    @mj.jit
    def neighbours(x):
        total = 0.0
        for i in mj.prange(len(x)):
            total += math.sin(x[i] * x[i - 1]) * x[0]
        return total

    a = np.ones((40, 40))
    source = mj.value_and_grad(product, (0, 1)).specialize(a, a)._library.source.content
    buffers = mj.compile(source).ir("buffers")
    assert buffers.count('"reduction", "parallel"') + buffers.count('"parallel", "reduction"]') >= 3
    assert "scf.for" not in buffers
    x = np.linspace(0, 1, 100_000)
    gradient = mj.grad(neighbours)
    inner = np.cos(x * np.roll(x, 1)) * x[0]
    expected = inner * np.roll(x, 1) + np.roll(inner * x, -1)
    expected[0] += np.sin(x * np.roll(x, 1)).sum()
    np.testing.assert_allclose(gradient(x), expected)
    tasks = mj.compile(gradient.specialize(x)._library.source.content).ir("loops")
    assert tasks.count("mlirjit.task") >= 2


EXTERNAL = """func.func private @h(f64, i32) -> f64
memref.global @scale : memref<f64> = dense<2.0>
func.func @f(%x: f64, %y: f64) -> f64 {
  %n = arith.constant 3 : i32
  %cell = memref.get_global @scale : memref<f64>
  %scale = memref.load %cell[] : memref<f64>
  %h = func.call @h(%x, %n) : (f64, i32) -> f64
  %p = arith.mulf %h, %y : f64
  %r = arith.mulf %p, %scale : f64
  return %r : f64
}"""


def test_an_external_function_needs_a_rule_only_where_it_is_active():
    module = mj.compile(EXTERNAL, symbols={"h": pow})
    assert mj.grad(module.f, 1)(2.0, 5.0) == 16
    with pytest.raises(mj.CompileError, match=r"@h.*custom_derivative") as error:
        mj.grad(module.f)(2.0, 5.0)
    assert error.value.line == 7


def test_a_derivative_shares_its_modules_rules_and_globals():
    power = mj.custom_derivative(pow, lambda x, n: (n * x ** (n - 1.0), None))
    module = mj.compile(EXTERNAL, symbols={"h": power})
    assert mj.value_and_grad(module.f)(2.0, 5.0) == (80, 120)
    module.symbols["scale"][...] = 1
    assert mj.jvp(module.f, (2, 5), (1, 0)) == (40, 60)
    assert mj.hessian(module.f)(2, 5) == 60
    assert pickle.loads(pickle.dumps(mj.grad(module.f)))(1.0, 1.0) == 3


def test_a_pullback_refuses_a_function_with_state():
    draws = iter([1.0, 2.0])
    module = mj.compile(
        EXTERNAL,
        symbols={"h": mj.custom_derivative(lambda x, n: next(draws), lambda x, n: (0.0, None))},
    )
    _, pullback = mj.vjp(module.f, 1.0, 1.0)
    with pytest.raises(ValueError, match="state"):
        pullback(1.0)


@pytest.mark.parametrize(
    "body",
    [
        "%i = arith.bitcast %x : f64 to i64\n%j = arith.addi %i, %i : i64\n"
        "%r = arith.bitcast %j : i64 to f64",
        "%n = arith.constant 1 : i64\n%p = llvm.alloca %n x f64 : (i64) -> !llvm.ptr\n"
        "llvm.store %x, %p : f64, !llvm.ptr\n%r = llvm.load %p : !llvm.ptr -> f64",
        "%g = memref.get_global @g : memref<f64>\nmemref.store %x, %g[] : memref<f64>\n"
        "%r = memref.load %g[] : memref<f64>",
        "%f = func.constant @f : (f64) -> f64\n%r = func.call_indirect %f(%x) : (f64) -> f64",
    ],
)
def test_no_rule_is_never_a_zero(body):
    module = mj.compile(f"""memref.global "private" @g : memref<f64> = dense<0.0>
    func.func @f(%x: f64) -> f64 {{\n{body}\nreturn %r : f64 }}""")
    for ask in (lambda: mj.grad(module.f)(1.0), lambda: mj.jvp(module.f, (1.0,), (1.0,))):
        with pytest.raises(mj.CompileError, match="cannot differentiate") as error:
            ask()
        assert error.value.line >= 3


def test_wrong_arguments_are_refused_as_the_function_refuses_them():
    module = mj.compile(f"""func.func @f(%x: memref<6xf64>, %k: f64) -> f64 {{
      {CONSTANTS}{ON_MEMREFS["casts"]} return %r : f64 }}""")
    gradient = mj.grad(module.f)
    assert gradient(X, 2)[1] == 2
    with pytest.raises(TypeError, match="argument 0"):
        gradient(X.astype(np.float32), 1.0)
    with pytest.raises(ValueError, match="argument 0"):
        gradient(X[:5], 1.0)


COUNTED = """memref.global @count : memref<f64> = dense<1.0>
func.func @f(%x: f64) -> f64 {
  %low = arith.constant -20000 : i16
  %high = arith.constant 20000 : i16
  %one = arith.constant 1 : i16
  %tiny = arith.constant 1.0e-9 : f64
  %r = scf.for %i = %low to %high step %one iter_args(%s = %x) -> f64 : i16 {
    %cell = memref.get_global @count : memref<f64>
    %old = memref.load %cell[] : memref<f64>
    %new = arith.addf %old, %tiny : f64
    memref.store %new, %cell[] : memref<f64>
    %p = arith.mulf %s, %new : f64
    scf.yield %p : f64
  }
  return %r : f64
}"""


def test_a_modules_state_under_checkpoints_and_pullbacks():
    module = mj.compile(COUNTED)
    count, expected = module.symbols["count"], np.prod(1 + 1e-9 * np.arange(1, 40001))
    assert mj.grad(module.f, checkpoint=True)(1.0) == pytest.approx(expected)
    assert count == pytest.approx(1 + 4e-5, 1e-9)
    with pytest.raises(ValueError, match="state"):
        mj.jacobian(module.f)(1.0)
    count[...] = 1
    _, pullback = mj.vjp(module.f, 0.0)
    count[...] = 2
    assert (pullback(1.0)[0], count) == (pytest.approx(expected), 2)


def test_floats_that_are_copied_as_bytes_are_refused():
    module = mj.compile(f"""func.func @f(%x: f64) -> f64 {{ {CONSTANTS}
      %a = memref.alloc() : memref<8xi8>
      %b = memref.alloc() : memref<8xi8>
      %u = memref.view %a[%c0][] : memref<8xi8> to memref<f64>
      %v = memref.view %b[%c0][] : memref<8xi8> to memref<f64>
      memref.store %x, %u[] : memref<f64>
      memref.copy %a, %b : memref<8xi8> to memref<8xi8>
      %r = memref.load %v[] : memref<f64>
      return %r : f64
    }}""")
    with pytest.raises(mj.CompileError, match=r"memref\.copy"):
        mj.grad(module.f)(1.0)
