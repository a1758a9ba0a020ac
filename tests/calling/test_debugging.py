import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import identity, run_python, tool

import mlirjit as mj

SOURCES = {
    "nested.mlir": """func.func private @inner(%x: i64) -> i64 {
  %r = arith.muli %x, %x : i64
  %s = arith.addi %r, %x : i64
  return %s : i64
}
func.func @outer(%x: i64) -> i64 {
  %r = call @inner(%x) : (i64) -> i64
  return %r : i64
}""",
    "nested.ll": """define internal i64 @inner(i64 %x) {
  %r = mul i64 %x, %x
  %s = add i64 %r, %x
  ret i64 %s
}
define i64 @outer(i64 %x) {
  %r = call i64 @inner(i64 %x)
  ret i64 %r
}""",
}


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("name", SOURCES)
def test_gdb_stops_at_a_line_and_shows_our_frames(tmp_path, name, opt_level):
    (tmp_path / name).write_text(SOURCES[name])
    script = f"""import os, mlirjit
print("result", mlirjit.compile({name!r}, debug=True, opt_level={opt_level}).outer(6))
os.remove(f"/tmp/perf-{{os.getpid()}}.map")"""
    steps = [
        "set breakpoint pending on",
        f"break {name}:3",
        "run",
        "backtrace 4",
        "delete",
        "continue",
    ]
    command = [tool("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off"]
    command += [word for step in steps for word in ("-ex", step)]
    command += ["--args", sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    frames = [line for line in done.stdout.splitlines() if line.startswith("#")]
    assert len(frames) >= 2, done.stdout + done.stderr
    assert "inner" in frames[0] and frames[0].endswith(f"{name}:3")
    assert "outer" in frames[1] and frames[1].endswith(f"{name}:7")
    assert SOURCES[name].splitlines()[2] in done.stdout
    assert "result 42" in done.stdout


@pytest.mark.parametrize("debug", [False, True])
def test_perfs_map_is_the_only_file_left(tmp_path, debug):
    script = f"""
        import os, mlirjit
        f = mlirjit.compile({identity("i32")!r}, debug={debug}).f
        print(os.getpid(), f._entry)"""
    pid, entry = run_python(script, HOME=str(tmp_path), TMPDIR=str(tmp_path)).split()
    assert os.listdir(tmp_path) == []
    perf_map = Path(f"/tmp/perf-{pid}.map")
    assert perf_map.exists() == debug
    if debug:
        rows = [line.split() for line in perf_map.read_text().splitlines()]
        perf_map.unlink()
        assert {name: int(start, 16) for start, _, name in rows}["mlirjit_entry_f"] == int(entry)


def test_perfs_map_names_private_functions():
    source = """
        func.func private @countdown(%n: index) attributes {no_inline} {
          %one = arith.constant 1 : index
          %more = arith.cmpi sgt, %n, %one : index
          scf.if %more {
            %rest = arith.subi %n, %one : index
            func.call @countdown(%rest) : (index) -> ()
            vector.print %n : index
          }
          return
        }
        func.func @f(%n: index) {
          call @countdown(%n) : (index) -> ()
          return
        }"""
    script = f"import os, mlirjit; mlirjit.compile({source!r}, debug=True); print(os.getpid())"
    perf_map = Path(f"/tmp/perf-{run_python(script).strip()}.map")
    names = [line.split()[2] for line in perf_map.read_text().splitlines()]
    perf_map.unlink()
    assert "countdown" in names


def test_names_and_call_sites_in_a_location_reach_errors():
    where = 'loc("layer 1"(callsite("dot"("ops.dsl":3:4) at "model.dsl":40:9)))'
    divide = (
        f"func.func @f(%a: i32) -> i32 {{ %r = arith.divsi %a, %a : i32 {where} return %r : i32 }}"
    )
    with pytest.raises(ZeroDivisionError) as fault:
        mj.compile(divide.replace("%a, %a", "%a, %b").replace("%a: i32", "%a: i32, %b: i32")).f(
            1, 0
        )
    with pytest.raises(mj.CompileError) as refusal:
        mj.compile(f'func.func @f() {{ "my.op"() : () -> () {where} return }}')
    for error in (fault.value, refusal.value):
        assert (error.file, error.line, error.column) == ("ops.dsl", 3, 4)
        assert all(part in str(error) for part in ("in layer 1", "in dot", "model.dsl:40:9"))


def test_a_name_alone_is_kept_beside_the_line():
    source = 'func.func @f(%ok: i1) {\n cf.assert %ok, "no" loc("my check")\n return }'
    with pytest.raises(AssertionError, match="in my check") as fault:
        mj.compile(source).f(False)
    assert (fault.value.message, fault.value.line) == ("no", 2)


def test_a_forked_child_leaves_the_listing(tmp_path):
    script = f"""
        import os, sys, mlirjit
        module = mlirjit.compile({identity("i32")!r}, debug=True)
        if not os.fork():
            sys.exit()
        os.wait()
        os.remove(f"/tmp/perf-{{os.getpid()}}.map")
        print(len(os.listdir(os.environ["TMPDIR"])))"""
    assert run_python(script, TMPDIR=str(tmp_path)) == "1\n"
