"""Objects and shared libraries for C programs."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._compiler import files
from mlirjit._compiler.cache import compile_or_reuse
from mlirjit._compiler.driver import Program
from mlirjit._compiler.folders import for_saving
from mlirjit._compiler.registry import find_backend
from mlirjit._compiler.targets import BUILT_IN, CpuBackend
from mlirjit._compiler.variant import this_machine
from mlirjit._errors import LinkError
from mlirjit._linking.imports import Import, Mismatch
from mlirjit._linking.standalone import refuse_python_libraries, undeclared
from mlirjit._modules.module import ready_to_compile
from mlirjit._native import engine
from mlirjit._saving.c_header import MARK, c_identifier, write_header

RUNTIME_SOURCE = Path(engine.__file__).with_name("mlirjit_runtime.c")
_LAPACK = re.compile(r"[sdcz](geqrf|syevd|heevd|geev|gesdd)_")


class Export:
    """A program, compiled for C. Each way of writing it returns the files that it has written."""

    def __init__(
        self, source: Source, options: Options, target: str, output: Path, prefix: str | None
    ) -> None:
        backend = find_backend(target)
        if not isinstance(backend, CpuBackend):
            cpus = ", ".join(k for k, v in BUILT_IN.items() if isinstance(v, CpuBackend))
            raise ValueError(f"a C program cannot use target {target!r}; it can use: {cpus}")
        name = output.stem
        if ".so" in output.suffixes:
            name = output.name.rpartition(".so")[0]
            name = name.removeprefix("lib") or name
        self._header_path = header = output.with_name(f"{name}.h")
        if header == output or (header.exists() and MARK.encode() not in header.read_bytes()[:99]):
            raise ValueError(f"the header would replace {header}; choose another name with -o")
        if prefix is not None and c_identifier(prefix) != prefix:
            raise ValueError(f"prefix: expected a C identifier, got {prefix!r}")
        # Names that start so are the runtime's.
        prefix = prefix or c_identifier(name if name != "mlirjit" else "mlirjit0")
        options = options._replace(c_prefix=prefix, triple=backend.triple, cpu=backend.cpu)
        source, options = ready_to_compile(source, options)
        source = for_saving(source, options)
        self._program = compile_or_reuse("object", source, options)
        _refuse_cpp_runtime(self._program)
        refuse_python_libraries(self._program)
        self._architecture = backend.triple.partition("-")[0]
        _refuse_other_conventions(self._program, self._architecture)
        self._output = output
        self._header = write_header(self._program.interface, prefix, source.name, target)

    def write_object(self) -> list[Path]:
        runtime = self._output.with_name(RUNTIME_SOURCE.name)
        files.save(runtime, [RUNTIME_SOURCE.read_bytes()])
        return [*self._write(self._program.code), runtime]

    def write_library(self, compiler: str | None, shared_libs: Sequence[str]) -> list[Path]:
        command = shlex.split(compiler or self._default_compiler())
        if not command or not shutil.which(command[0]):
            raise LinkError(
                f"a shared library needs a C compiler for its target, and {shlex.join(command)} "
                "was not found. Name one with --cc, or export an object file"
            )
        # One of the user's own libraries may be another LAPACK.
        needs_lapack = not shared_libs and any(
            map(_LAPACK.fullmatch, engine.imports(self._program.code))
        )
        with tempfile.TemporaryDirectory() as folder:
            code, library = Path(folder, "program.o"), Path(folder, "library.so")
            code.write_bytes(self._program.code)
            command += [
                *("-shared", "-fPIC", "-O2", "-fvisibility=hidden", "-o", str(library)),
                *(str(code), str(RUNTIME_SOURCE), *map(os.path.abspath, shared_libs)),
                *(["-llapack", "-lblas"] if needs_lapack else []),
                # The pool's threads outlive a dlclose.
                *("-lm", "-pthread", "-Wl,-z,nodelete", f"-Wl,-soname,{self._output.name}"),
            ]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                hint = "\nit needs LAPACK: install that, or name one with --shared-libs"
                output = done.stderr.rstrip() + hint * needs_lapack
                raise LinkError(f"{shlex.join(command)} failed:\n{output}")
            return self._write(library.read_bytes(), 0o777)

    def _default_compiler(self) -> str:
        if self._architecture and self._architecture not in this_machine():
            return f"{self._architecture}-linux-gnu-gcc"
        return os.environ.get("CC") or "cc"

    def _write(self, content: bytes, mode: int = 0o666) -> list[Path]:
        files.save(self._output, [content], mode)
        files.save(self._header_path, [self._header.encode(errors="replace")])
        return [self._output, self._header_path]


def _refuse_cpp_runtime(program: Program) -> None:
    """A name that the program declares is left for the C program to supply; these it cannot."""
    in_cpp = {name for name, _, _ in engine.support_symbols()}
    if missing := sorted(in_cpp & undeclared(program)):
        raise LinkError(
            f"the runtime for C programs has no {', '.join(missing)}: it leaves out floats of "
            "fewer than 16 bits, and the library for sparse tensors"
        )


def _refuse_other_conventions(program: Program, architecture: str) -> None:
    """The linker would bind these to C functions without a word."""
    for item in program.interface["imports"]:
        needed = Import(item["symbol"], item["name"], type=item["type"])
        try:
            needed.check_for_c(architecture)
        except Mismatch as mismatch:
            raise LinkError(f"@{needed.plain_name} {mismatch}") from None
