"""`mlirjit-runner`, which stands in for `mlir-runner`, down to its messages and exit codes."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` takes longer to import than a run
import os
import sys

import mlirjit
from mlirjit._base.options import Options
from mlirjit._base.source import Source, from_bytes
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler.driver import Compilation, Program
from mlirjit._errors import CompileError, KernelAssertionError, KernelError, LinkError
from mlirjit._linking import openmp
from mlirjit._linking.imports import Import, list_imports
from mlirjit._linking.resolve import Linker, find_for_compiler, is_built_in
from mlirjit._modules.library import Library
from mlirjit._native import engine, host
from mlirjit._values.signature import FunctionSpec

if TYPE_CHECKING:
    from typing import Any, NoReturn

_UNPARSED = "could not parse the input IR"
_RESULTS = {"f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64", "void": None}


def _warn(*lines: str) -> None:
    os.write(2, os.fsencode("".join(f"{line}\n" for line in lines)))


def _fail(*lines: str) -> NoReturn:
    _warn(*lines)
    host.exit_process(1)


class _RunnerLinker(Linker):
    """As upstream links: it checks nothing, and falls back on all that the process has."""

    def __init__(self, paths: list[str], entry: str) -> None:
        super().__init__()
        self._entry = entry
        self._upstream_paths = [path for path in paths if is_built_in(path)]
        for path in paths:
            if not is_built_in(path):
                self._load(os.path.abspath(path))

    def _load(self, path: str) -> None:
        from mlirjit._linking.shared import SharedLibrary

        try:
            os.stat(path)
        except OSError as error:
            _warn(f"Failed to create MemoryBuffer for: {path}", f"Error: {error.strerror}")
            return
        try:
            self.libraries.append(SharedLibrary(path, self.libraries, lazy=True))
        except OSError as error:
            _warn(f"Could not load {path}:", f"  {error}")

    def _address(self, needed: Import) -> int:
        if needed.name in ("abort", "__assert_fail"):
            return host.find_in_c_library(needed.name)
        if openmp.is_openmp(needed.name):
            return openmp.find(needed.name, self.in_libraries, report_faults=False)
        for find in (self.in_libraries, find_for_compiler, host.find_in_process):
            for name in needed.native_names:
                if address := find(name):
                    return address
        # Someone's own build of an upstream library may have more in it than we do.
        while self._upstream_paths:
            if os.path.exists(path := os.path.abspath(self._upstream_paths.pop(0))):
                self._load(path)
        return self.in_libraries(needed.name)

    def resolve(self, program: Program) -> dict[str, int]:
        found = {needed: self._address(needed) for needed in list_imports(program)}
        if missing := [n.name for n, address in found.items() if not address and not n.is_weak]:
            raise LinkError(
                f"JIT session error: Symbols not found: [ {', '.join(missing)} ]\n"
                f"Error: Failed to materialize symbols: {{ (main, {{ _mlir_{self._entry} }}) }}"
            )
        return {needed.symbol: address for needed, address in found.items()}


def _read(path: str) -> Source:
    try:
        if path == "-":
            return from_bytes(sys.stdin.buffer.read(), "<stdin>")
        # Upstream's runner takes an empty file for an empty module.
        with open(path, "rb") as file:
            return from_bytes(file.read(), path)
    except OSError as error:
        _fail(f"cannot open input file '{path}': {error.strerror}", _UNPARSED)
    except CompileError as error:
        _fail(_located(error), _UNPARSED)


def _located(error: CompileError) -> str:
    if error.message.startswith("top-level op must be"):
        return f"Error: {error.message}"
    return f'loc("{error.file}":{error.line or 0}:{error.column or 0}): error: {error.message}'


def _check_entry(interface: dict[str, Any], name: str, result: str) -> None:
    if result not in _RESULTS:
        _fail("Error: unsupported function type")
    if name in interface["hidden"]:
        _fail(f"Error: Symbols not found: [ _mlir_{name} ]")
    spec = _find_entry(interface, name)
    if spec.arguments:
        _fail("Error: JIT can't invoke a main function expecting arguments")
    returned = [value.kind == "scalar" and value.element.dtype for value in spec.results]
    if result == "void" and returned:
        _fail("Error: expected void function")
    if result != "void" and returned != [_RESULTS[result]]:
        _fail(f"Error: only single {result} function result supported")


def _find_entry(interface: dict[str, Any], name: str) -> FunctionSpec:
    for function in interface["functions"]:
        if function["name"] == name:
            return FunctionSpec(function)
    _fail("Error: entry point not found")


def _compile(source: Source, options: Options, result: str) -> Program:
    compilation = Compilation(source, options)
    try:
        compilation.advance("input")
    except CompileError as error:
        _fail(_located(error), _UNPARSED)
    try:
        compilation.advance("simplified")
        _check_entry(compilation.interface(), options.entry, result)
        return compilation.program("object")
    except CompileError as error:
        _fail(_located(error), *error._details, "Error: could not convert to LLVM IR")


def _dump(source: Source, options: Options, path: str) -> None:
    code = Compilation(source, options._replace(export_symbols=True)).program("object").code
    try:
        with open(path, "wb") as file:
            file.write(code)
    except OSError as error:
        _warn(f"cannot open output file '{path}': {error.strerror}")


def _format(result: float) -> str:
    if isinstance(result, int):
        return str(result)
    return f"{result:e}".replace("inf", "INF")


def _run(flags: dict[str, Any]) -> None:
    options = Options(
        opt_level=flags["opt_level"],
        checks=False,
        standalone=True,
        implicit_module=flags["implicit_module"],
        features=flags["features"],
        entry=flags["entry"],
    )
    source = _read(flags["input"])
    if flags["foreign_triple"]:
        _fail(
            "Failed to create a TargetMachine for the host",
            f'No available targets are compatible with triple "{flags["foreign_triple"]}"',
        )
    program = _compile(source, options, flags["result"])
    if flags["object_file"]:
        _dump(source, options, flags["object_file"])
    library = Library(program, _RunnerLinker(flags["libraries"], options.entry))
    result = library.function(_find_entry(program.interface, options.entry))()
    library.close(unload=False)
    if result is not None:
        # Ahead of what the program has left in C's buffer, as upstream's is.
        os.write(1, f"{_format(result)}\n".encode())


def main() -> NoReturn:
    for number in (_signal.SIGINT, _signal.SIGPIPE):
        _signal.signal(number, _signal.SIG_DFL)
    host.print_through_python(False)
    if os.environ.get("PYTHONUNBUFFERED") and "_STDBUF_O" not in os.environ:
        host.buffer_c_stdout()
    version = (
        f"mlirjit-runner {mlirjit.__version__}\n  LLVM version {engine.describe_host()['llvm']}\n"
    )
    flags = engine.parse_runner_flags(sys.argv[1:], version)
    if not flags["is_valid"]:
        complaint = flags["complaint"].replace("mlir-runner --help", f"{sys.argv[0]} --help")
        _fail(*complaint.splitlines())
    if flags["probe"]:
        os.write(1, b"true\n")
        host.exit_process(0)
    try:
        _run(flags)
    except KernelAssertionError as error:
        host.flush_c_streams()
        os.write(1, f"{error.message}\n".encode())
        os.abort()
    except LinkError as error:
        _fail(str(error))
    except (CompileError, KernelError) as error:
        _fail(f"Error: {error}")
    host.exit_process(0)
