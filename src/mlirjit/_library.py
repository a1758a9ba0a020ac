"""A program in memory: the one road from an object file to Functions."""

from __future__ import annotations

import os

from mlirjit._compiler import Program
from mlirjit._errors import FAULTS, KernelAssertionError, KernelError, LinkError
from mlirjit._linker import resolve
from mlirjit._native import engine
from mlirjit._native.function import Function, read_site
from mlirjit._signature import FunctionSpec
from mlirjit._source import Source

ENTRY_PREFIX = "mlirjit_entry_"
_LIFECYCLE = FunctionSpec(
    {"name": "constructors", "text": "() -> ()", "arguments": [], "results": [], "obstacle": ""}
)


def kernel_error(
    status: int, site: int, details: tuple[int, int], source: Source | None
) -> KernelError:
    position, text = read_site(site)
    line, column, file = os.fsdecode(position).split(":", 2)
    message = text.decode(errors="replace")
    if FAULTS[status] is not KernelAssertionError:
        message = message.replace("{0}", str(details[0])).replace("{1}", str(details[1]))
    if not int(line):
        return FAULTS[status](message)
    source_line = source.line(file, int(line)) if source else None
    return FAULTS[status](message, file, int(line), int(column), source_line)


class Library:
    """Loaded code and all that it needs. Functions, and arrays on its globals, keep it alive."""

    def __init__(self, program: Program) -> None:
        self.source = program.source
        self._kept: dict[tuple[int, int], object] = {}
        try:
            addresses = resolve(engine.imports(program.code), program.interface)
            self._loaded = engine.Library(program.code, addresses, program.options.debug)
        except RuntimeError as error:
            raise LinkError(str(error)) from None
        if program.interface["constructors"]:
            self._run("mlirjit_construct")
        self._has_destructors = program.interface["destructors"]

    def __del__(self) -> None:
        if self.__dict__.pop("_has_destructors", False):
            self._run("mlirjit_destruct")

    def _run(self, entry: str) -> None:
        Function(_LIFECYCLE, self, self._loaded.address(entry))()

    def function(self, spec: FunctionSpec) -> Function:
        return Function(spec, self, self._loaded.address(ENTRY_PREFIX + spec.name))

    def keep(self, array: object) -> None:
        """Keeps an argument alive, since the program may have stored its address."""
        interface = array.__array_interface__  # type: ignore[attr-defined]
        self._kept.setdefault((interface["data"][0], array.nbytes), array)  # type: ignore[attr-defined]

    def is_writable(self, address: int) -> bool:
        return not self._loaded.is_read_only(address)

    def fault(self, status: int, site: int, first: int, second: int) -> KernelError:
        # The fault may come from another module's code, whose source we do not have.
        is_ours = self._loaded.is_read_only(site)
        return kernel_error(status, site, (first, second), self.source if is_ours else None)
