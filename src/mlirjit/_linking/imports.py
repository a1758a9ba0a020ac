"""The symbols that an object file needs, and how each was declared."""

from __future__ import annotations

from mlirjit._base.typing import NamedTuple
from mlirjit._compiler.driver import Program
from mlirjit._native import engine
from mlirjit._values.signature import FunctionSpec, ValueSpec

C_INTERFACE_PREFIX = "_mlir_ciface_"


class Mismatch(Exception):
    """A value does not fit a declaration. The text follows the symbol's name."""


class Import(NamedTuple):
    symbol: str
    # The same, without what the compiler adds to keep the user's names apart from its own.
    name: str
    # False for what lowering or LLVM has brought in.
    is_declared: bool = False
    is_weak: bool = False
    # An LLVM function type; empty for a global.
    type: str = ""
    spec: FunctionSpec | None = None
    storage: ValueSpec | None = None

    @property
    def uses_c_interface(self) -> bool:
        return self.spec is not None and self.spec.name != self.name

    @property
    def plain_name(self) -> str:
        return self.name.removeprefix(C_INTERFACE_PREFIX)

    @property
    def native_names(self) -> list[str]:
        """With scalars alone, the C interface is the plain one."""
        spec = self.spec
        if spec is None or len(spec.results) > 1 or any(v.slots > 1 for v in spec.results):
            return [self.name]
        if any(argument.is_array for argument in spec.arguments):
            return [self.name]
        return [self.name, self.plain_name, C_INTERFACE_PREFIX + self.plain_name]

    def describe(self) -> str:
        text = self.spec.text if self.spec else self.type
        return text if text == self.type else f"{text}, which is {self.type}"

    def check_for_c(self, architecture: str = "") -> None:
        """Raises Mismatch unless C code can be called with it as it is declared."""
        if self.type and any(mark in self.type for mark in "{[<%"):
            from mlirjit._linking.c_abi import obstacle_for_c
            from mlirjit._linking.llvm_types import parse_llvm

            if obstacle := obstacle_for_c(self.name, parse_llvm(self.type), architecture):
                raise Mismatch(obstacle)


def list_imports(program: Program) -> list[Import]:
    interface = program.interface
    declared = {item["symbol"]: item for item in interface["imports"]}
    storage = {item["symbol"]: item for item in interface["globals"]}
    imports = []
    for symbol in engine.imports(program.code):
        if item := declared.get(symbol):
            function, data = interface["externals"].get(symbol), storage.get(symbol)
            spec = FunctionSpec(function) if function else None
            array = ValueSpec(data, f"@{item['name']}") if data else None
            imports.append(
                Import(symbol, item["name"], True, item["weak"], item["type"], spec, array)
            )
        else:
            imports.append(Import(symbol, symbol))
    return imports
