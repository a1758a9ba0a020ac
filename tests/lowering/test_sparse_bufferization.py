"""A sparse tensor anywhere in a module has the sparsifier bufferize all of its functions."""

import numpy as np
import pytest

import mlirjit as mj

TYPES = """!t = tensor<3xf32>
!s = tensor<3xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
"""
UNRELATED = """func.func @count(%s: !s) -> index {
  %n = sparse_tensor.number_of_entries %s : !s
  return %n : index
}"""


@pytest.fixture(params=["", UNRELATED], ids=["dense", "sparse"])
def compile_f(request):
    return lambda source: mj.compile(TYPES + source + request.param).f


def test_a_partial_write_keeps_the_rest_of_its_output(compile_f):
    f = compile_f("""func.func @f(%x: !t, %o: tensor<3x3xf32>) -> tensor<3x3xf32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
          iterator_types = ["parallel"]} ins(%x : !t) outs(%o : tensor<3x3xf32>) {
      ^bb0(%a: f32, %b: f32):
        linalg.yield %a : f32
      } -> tensor<3x3xf32>
      return %r : tensor<3x3xf32>
    }""")
    assert f(np.ones(3, "f"), np.full((3, 3), 7, "f")).tolist() == (7 - 6 * np.eye(3)).tolist()


def test_a_partial_write_from_a_sparse_input():
    module = mj.compile(f"""{TYPES}
    func.func @f(%x: !t, %o: tensor<3x3xf32>) -> tensor<3x3xf32> {{
      %s = sparse_tensor.convert %x : !t to !s
      %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
          iterator_types = ["parallel"]}} ins(%s : !s) outs(%o : tensor<3x3xf32>) {{
      ^bb0(%a: f32, %b: f32):
        linalg.yield %a : f32
      }} -> tensor<3x3xf32>
      return %r : tensor<3x3xf32>
    }}""")
    result = module.f(np.array([1, 0, 2], "f"), np.full((3, 3), 7, "f"))
    assert result.tolist() == [[1, 7, 7], [7, 0, 7], [7, 7, 2]]


def test_a_tensor_that_is_returned_twice_is_two_tensors(compile_f):
    f = compile_f("""func.func private @twice(%v: f32) -> (!t, !t) {
      %t = tensor.from_elements %v, %v, %v : !t
      return %t, %t : !t, !t
    }
    func.func @f(%v: f32, %w: f32, %i: index) -> (!t, !t) {
      %t:2 = call @twice(%v) {no_inline} : (f32) -> (!t, !t)
      %r = tensor.insert %w into %t#0[%i] : !t
      return %r, %t#1 : !t, !t
    }""")
    assert [x.tolist() for x in f(1, 9, 0)] == [[9, 1, 1], [1, 1, 1]]


def test_results_after_a_sparse_one_are_separated_too():
    module = mj.compile(f"""{TYPES}
    func.func private @all(%x: !t) -> (!s, !s, !t, !t) {{
      %s = sparse_tensor.convert %x : !t to !s
      %t = arith.addf %x, %x : !t
      return %s, %s, %t, %t : !s, !s, !t, !t
    }}
    func.func @f(%x: !t, %w: f32, %i: index) -> (!t, !t, !t, !t) {{
      %t:4 = call @all(%x) {{no_inline}} : (!t) -> (!s, !s, !t, !t)
      %scaled = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>],
          iterator_types = ["parallel"]}} outs(%t#0 : !s) {{
      ^bb0(%a: f32):
        %p = arith.mulf %a, %w : f32
        linalg.yield %p : f32
      }} -> !s
      %a = sparse_tensor.convert %scaled : !s to !t
      %b = sparse_tensor.convert %t#1 : !s to !t
      %c = tensor.insert %w into %t#2[%i] : !t
      return %a, %b, %c, %t#3 : !t, !t, !t, !t
    }}""")
    results = module.f(np.array([1, 0, 2], "f"), 9, 0)
    assert [x.tolist() for x in results] == [[9, 0, 18], [1, 0, 2], [9, 0, 4], [2, 0, 4]]


def test_an_insert_into_a_returned_constant(compile_f):
    f = compile_f("""func.func private @constant() -> !t {
      %c = arith.constant dense<[1., 2., 3.]> : !t
      return %c : !t
    }
    func.func @f(%v: f32, %i: index) -> !t {
      %t = call @constant() {no_inline} : () -> !t
      %r = tensor.insert %v into %t[%i] : !t
      return %r : !t
    }""")
    assert [f(9, 0).tolist(), f(8, 1).tolist()] == [[9, 2, 3], [1, 8, 3]]


def test_blocks_that_differ_only_in_their_tensors(compile_f):
    f = compile_f("""func.func private @either(%k: i1) -> !t {
      %c = arith.constant dense<[1., 2., 3.]> : !t
      cf.cond_br %k, ^first, ^second
    ^first:
      return %c : !t
    ^second:
      %d = arith.constant dense<[4., 5., 6.]> : !t
      return %d : !t
    }
    func.func @f(%v: f32, %i: index, %k: i1) -> !t {
      %t = call @either(%k) : (i1) -> !t
      %r = tensor.insert %v into %t[%i] : !t
      return %r : !t
    }""")
    results = f(9, 0, True), f(8, 1, True), f(7, 2, False)
    assert [x.tolist() for x in results] == [[9, 2, 3], [1, 8, 3], [4, 5, 7]]


def test_a_branch_with_two_edges_to_one_block(compile_f):
    f = compile_f("""func.func @f(%x: !t, %y: !t, %z: !t, %j: i1, %k: i1) -> !t {
      cf.cond_br %j, ^end(%x : !t), ^next
    ^next:
      cf.cond_br %k, ^end(%y : !t), ^end(%z : !t)
    ^end(%r: !t):
      return %r : !t
    }""")
    tensors = [np.full(3, value, "f") for value in range(3)]
    assert [f(*tensors, *taken)[0] for taken in [(True, True), (False, True), (False, False)]] == [
        0,
        1,
        2,
    ]
