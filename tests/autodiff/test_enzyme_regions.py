"""Enzyme's region ops, its spellings of their attributes, and `ignore_derivatives`."""

import numpy as np
import pytest

import mlirjit as mj

SPELLINGS = ["attributes {{{}}}", "<{{{}}}>", "<{}>"]
MODES = {"autodiff": ("active", "activenoneed"), "fwddiff": ("dupnoneed", "dupnoneed")}


def settings(mode):
    argument, result = (f"#enzyme.activity<enzyme_{name}>" for name in MODES[mode])
    return f"activity = [{argument}], ret_activity = [{result}]"


def slope(op, kind="f64"):
    return mj.compile(f"""func.func @f(%x: {kind}, %seed: {kind}) -> {kind} {{
      %d = {op} : ({kind}, {kind}) -> {kind}
      return %d : {kind}
    }}
    func.func private @sine(%x: f64) -> f64 {{
      %y = math.sin %x : f64
      return %y : f64
    }}""").f


@pytest.mark.parametrize("mode", MODES)
def test_properties_need_no_braces(mode):
    f = slope(f"enzyme.{mode} @sine(%x, %seed) <{settings(mode)}, width = 1, strong_zero = true>")
    assert f(1.0, 2.0) == pytest.approx(2 * np.cos(1))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("spelling", [*SPELLINGS, "generic"])
def test_what_a_region_captures_is_constant(mode, spelling):
    body = "{ ^bb0(%y: f64): %s = func.call @sine(%y) : (f64) -> f64\n%r = arith.mulf %s, %x : f64"
    given = settings(mode) + ', fn = "inlined", fn_attrs = {}'
    op = f"enzyme.{mode}_region(%x, %seed) {body} enzyme.yield %r : f64 }} {spelling.format(given)}"
    if spelling == "generic":
        end = '"enzyme.yield"(%r) : (f64) -> ()'
        op = f'"enzyme.{mode}_region"(%x, %seed) <{{{given}}}> ({body} {end} }})'
    assert slope(op)(3.0, 2.0) == pytest.approx(6 * np.cos(3))


def test_a_region_of_several_blocks():
    f = slope(f"""enzyme.autodiff_region(%x, %seed) {{
    ^bb0(%y: f64):
      %above = arith.cmpf ogt, %y, %seed : f64
      cf.cond_br %above, ^square, ^same
    ^square:
      %r = arith.mulf %y, %y : f64
      enzyme.yield %r : f64
    ^same:
      enzyme.yield %y : f64
    }} <{settings("autodiff")}>""")
    assert (f(3.0, 1.0), f(0.5, 1.0)) == (6, 1)


def test_a_region_must_yield():
    with pytest.raises(mj.CompileError, match=r"ends in enzyme\.yield"):
        slope(f"enzyme.autodiff_region(%x, %seed) {{}} <{settings('autodiff')}>")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["f64", "tensor<?xf64>"])
@pytest.mark.parametrize(
    "ignore",
    ["enzyme.ignore_derivatives %y : {0} -> {0}", '"enzyme.ignore_derivatives"(%y) : ({0}) -> {0}'],
)
def test_ignore_derivatives(mode, kind, ignore):
    op = f"""enzyme.{mode}_region(%x, %seed) {{
    ^bb0(%y: {kind}):
      %held = {ignore.format(kind)}
      %r = arith.mulf %y, %held : {kind}
      enzyme.yield %r : {kind}
    }} <{settings(mode)}>"""
    x = 3.0 if kind == "f64" else np.array([3.0, 4.0])
    assert np.array_equal(slope(op, kind)(x, x), x * x)


def test_ignore_derivatives_in_a_plain_call_and_under_grad():
    f = mj.compile("""func.func @f(%x: f64) -> f64 {
      %held = enzyme.ignore_derivatives %x : f64 -> f64
      %r = arith.mulf %x, %held : f64
      return %r : f64
    }""").f
    assert (f(3.0), mj.grad(f)(3.0)) == (9, 3)
