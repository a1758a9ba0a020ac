"""Valid programs that are unusual as a whole, rather than in one op."""

import pytest

import mlirjit as mj

SAME = "func.func @same(%x: f64) -> f64 { return %x : f64 }\n"


@pytest.mark.parametrize(
    "odd",
    [
        "i128",
        "f80",
        "none",
        "tuple<i32, f32>",
        "complex<i32>",
        "memref<2xvector<4xf32>>",
        "memref<*xvector<4xf32>>",
        "memref<2xmemref<?xf32>>",
        "memref<4x4xf32, affine_map<(i, j) -> (i floordiv 2, j, i mod 2)>>",
        "memref<?xf32, affine_map<(i) -> (i floordiv 2, i mod 2)>>",
        "tensor<2xi128>",
        "tensor<*xi128>",
        "tensor<2xvector<4xf32>>",
        "vector<2xi128>",
        "!shape.shape",
        "!shape.size",
        "!shape.witness",
        "!shape.value_shape",
        "!quant.uniform<i8:f32, 0.5>",
        "tensor<2x!quant.uniform<i8:f32, 0.5>>",
        "!ml_program.token",
        "!tosa.shape<2>",
        "!async.token",
    ],
)
def test_a_function_that_python_cannot_call_leaves_its_module_usable(odd):
    module = mj.compile(f"{SAME}func.func @odd(%x: {odd}) -> {odd} {{ return %x : {odd} }}")
    assert module.same(2.0) == 2.0
    with pytest.raises(TypeError):
        module.odd(1)


def test_uses_of_the_last_alias_in_generic_form_do_not_count_towards_its_length():
    uses = '%v{} = "arith.addf"(%x, %x) : (!t, !t) -> !t\n'
    module = mj.compile(f"""
    !t = f64
    "func.func"() <{{function_type = (!t) -> !t, sym_name = "f"}}> ({{
    ^bb0(%x: !t):
      {"".join(map(uses.format, range(40)))}
      "func.return"(%v39) : (!t) -> ()
    }}) : () -> ()""")
    assert module.f(2.0) == 4.0
