"""Derivatives through calls of libm, and through LLVM's intrinsics."""

import ctypes
import math

import pytest
from helpers import build_library

import mlirjit as mj

UNARY = [
    *("acos", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp"),
    *("exp2", "expm1", "fabs", "floor", "log", "log10", "log1p", "log2", "sin", "sinh", "sqrt"),
    *("tan", "tanh"),
]
BINARY = ["atan2", "copysign", "fmax", "fmin", "fmod", "hypot", "pow"]


def program(name, dialect="func", kind="f64", arity=1):
    """@f calls `name`, and @autodiff and @fwddiff are its slopes by its first argument."""
    types, operands = ", ".join([kind] * arity), ", ".join(["%x", "%y"][:arity])
    declaration, call = {
        "func": (f"func.func private @{name}({types}) -> {kind}", f"func.call @{name}"),
        "llvm": (f"llvm.func @{name}({types}) -> {kind}", f"llvm.call @{name}"),
        "intrinsic": ("", f"llvm.intr.{name}"),
    }[dialect]
    return f"""{declaration}
    func.func @f(%x: {kind}, %y: {kind}) -> {kind} {{
      %r = {call}({operands}) : ({types}) -> {kind}
      return %r : {kind}
    }}"""


def with_slopes(source, kind="f64"):
    for mode, operands, role in [
        ("autodiff", "%y, %one", "active"),
        ("fwddiff", "%one, %y", "dup"),
    ]:
        source += f"""
        func.func @{mode}(%x: {kind}, %y: {kind}) -> {kind} {{
          %one = arith.constant 1.0 : {kind}
          %d = enzyme.{mode} @f(%x, {operands}) <
            activity = [#enzyme.activity<enzyme_{role}>, #enzyme.activity<enzyme_const>],
            ret_activity = [#enzyme.activity<enzyme_{role}noneed>]
          > : ({kind}, {kind}, {kind}) -> {kind}
          return %d : {kind}
        }}"""
    return source


@pytest.mark.parametrize(
    ("name", "dialect", "kind"),
    [
        *[(name, "func", "f64") for name in UNARY + BINARY],
        *[(name, "func", "f32") for name in ("sinf", "erff", "hypotf")],
        *[(name, "llvm", "f64") for name in ("sin", "pow")],
        *[(name, "intrinsic", "f64") for name in ("sin", "exp", "pow", "sqrt")],
    ],
)
def test_both_modes_agree_with_finite_differences(name, dialect, kind):
    arity = 1 + (name in BINARY or name == "hypotf")
    module = mj.compile(with_slopes(program(name, dialect, kind, arity), kind), opt_level=0)
    step, tolerance = (1e-6, 1e-7) if kind == "f64" else (1e-2, 1e-3)
    slope = (module.f(0.6 + step, 1.7) - module.f(0.6 - step, 1.7)) / (2 * step)
    assert module.autodiff(0.6, 1.7) == pytest.approx(slope, abs=tolerance)
    assert module.fwddiff(0.6, 1.7) == pytest.approx(slope, abs=tolerance)


@pytest.mark.parametrize("dialect", ["func", "llvm"])
def test_under_grad_to_any_order(dialect):
    f = mj.compile(program("sin", dialect)).f
    assert mj.grad(mj.grad(f))(1.0, 0.0) == pytest.approx(-math.sin(1))


def test_hypot_at_its_extremes():
    slope = mj.grad(mj.compile(program("hypot", arity=2)).f, argnums=(0, 1))
    assert slope(3e200, 4e200) == pytest.approx((0.6, 0.8))
    assert slope(0.0, 0.0) == (0, 0)


@pytest.mark.parametrize("dialect", ["func", "llvm"])
def test_a_rule_wins(dialect):
    square = mj.custom_derivative(lambda x: x * x, lambda x: 2 * x)
    f = mj.compile(program("sin", dialect), symbols={"sin": square}).f
    assert mj.value_and_grad(f)(3.0, 0.0) == (9, 6)


def test_another_function_of_that_name_is_refused(tmp_path):
    source, library = program("sin"), tmp_path / "sine.so"
    build_library(library, "double sin(double x) { return 2 * x; }", "-fno-builtin")
    for options in ({"symbols": {"sin": lambda x: 2 * x}}, {"shared_libs": [library]}):
        f = mj.compile(source, **options).f
        with pytest.raises(mj.Error, match="bound to something else"):
            mj.grad(f)(1.0, 0.0)
        with pytest.raises(mj.LinkError, match="bound to something else"):
            mj.compile(with_slopes(source), **options)
        with pytest.raises(mj.LinkError, match="bound to something else"):
            mj.load(mj.build(with_slopes(source)), **options)
        # No derivative passes through it here.
        assert mj.value_and_grad(f, argnums=1)(1.0, 0.0) == (2, 0)


def test_libms_own_function_may_be_bound():
    source = with_slopes(program("sin"))
    for symbols in (mj.default_symbols, {"sin": ctypes.CDLL("libm.so.6").sin}):
        assert mj.compile(source, symbols=symbols).autodiff(0.0, 0.0) == 1
