"""Weak, linkonce and common definitions in a list of sources resolve as a C linker's do."""

import pytest

import mlirjit as mj

CALLER = "define i32 @f() { %r = call i32 @h() ret i32 %r }\n"


def h(linkage, result):
    return f"define {linkage} i32 @h() {{ ret i32 {result} }}\n"


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ([h("weak", 7), "declare i32 @h()\n" + CALLER], 7),
        ([h("weak", 7) + CALLER, h("", 8)], 8),
        ([h("", 8), h("weak", 7) + CALLER], 8),
        ([h("weak", 6), h("linkonce", 7) + CALLER], 6),
        ([h("available_externally", 7) + CALLER, h("weak_odr", 8)], 8),
        ([h("internal", 7) + CALLER, h("", 8)], 7),
        (["@h = weak alias i32 (), ptr @g\n" + h("", 7).replace("@h", "@g") + CALLER, h("", 8)], 8),
        (
            [
                h("weak", 7) + CALLER,
                "func.func @h() -> i32 { %r = arith.constant 8 : i32 return %r : i32 }",
            ],
            8,
        ),
    ],
)
def test_the_strong_function_is_kept_or_else_the_first(sources, expected):
    assert mj.compile(sources).f() == expected


@pytest.mark.parametrize(
    "definition",
    [
        "@n = common global i32 0",
        "@n = weak global i32 0",
        "$n = comdat any\n@n = linkonce_odr global i32 0, comdat",
        "%struct.S = type { i32 }\n@n = linkonce_odr global %struct.S zeroinitializer",
    ],
)
def test_sources_share_one_global(definition):
    source = f"""{definition}
    define i32 @NAME() {{
      %old = load i32, ptr @n
      %new = add i32 %old, 1
      store i32 %new, ptr @n
      ret i32 %new
    }}"""
    module = mj.compile([source.replace("NAME", name) for name in "ab"])
    assert (module.a(), module.b()) == (1, 2)


def test_an_overridden_definition_must_have_the_same_type():
    weak = "\nllvm.mlir.global weak @n(0 : i64) : i64"
    with pytest.raises(mj.CompileError, match=r"@n is declared as .*i64.*but is .*i32") as caught:
        mj.compile([weak, "@n = global i32 1"])
    assert (caught.value.file, caught.value.line) == ("<source 0>", 2)


ALIAS = "@h = alias i32 (), ptr @g\n"


def g(linkage, result):
    return h(linkage, result).replace("@h", "@g")


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ([ALIAS + g("weak", 7) + CALLER, g("", 8)], 7),
        ([g("", 8), ALIAS + g("weak", 7) + CALLER], 7),
        ([ALIAS + g("weak", 7), g("", 8) + "declare i32 @h()\n" + CALLER], 7),
        ([h("weak", 6) + CALLER, ALIAS + g("internal", 7)], 7),
        (
            [
                "@n = weak global i32 7\n@m = alias i32, ptr @n",
                "@n = global i32 8\n@m = external global i32\n"
                "define i32 @f() { %r = load i32, ptr @m ret i32 %r }",
            ],
            7,
        ),
    ],
)
def test_an_alias_is_a_definition_that_keeps_its_own_sources_body(sources, expected):
    assert mj.compile(sources).f() == expected
