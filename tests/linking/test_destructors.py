import gc

import mlirjit as mj


def test_destructors_run_in_the_reverse_of_the_constructors_order():
    entries = ", ".join(
        f"{{i32, ptr, ptr}} {{i32 {priority}, ptr @f{i}, ptr null}}"
        for i, priority in enumerate([200, 101, 200, 300])
    )
    source = "declare void @note(i32)\n"
    for i in range(4):
        source += f"define internal void @f{i}() {{ call void @note(i32 {i}) ret void }}\n"
    for name in ("ctors", "dtors"):
        source += f"@llvm.global_{name} = appending global [4 x {{i32, ptr, ptr}}] [{entries}]\n"
    order = []
    mj.compile(source, symbols={"note": order.append})
    gc.collect()
    assert order == [1, 0, 2, 3, 3, 2, 0, 1]
