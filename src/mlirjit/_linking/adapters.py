"""Small functions, compiled at link time, that turn one calling convention into another."""

from __future__ import annotations

import functools
from collections.abc import Container, Iterator, Sequence

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._compiler.driver import compile_to
from mlirjit._linking.c_abi import Passing, classify, in_registers, layout_of, passed_otherwise
from mlirjit._linking.llvm_types import FunctionType
from mlirjit._linking.tables import runtime_symbols
from mlirjit._native import engine
from mlirjit._values.signature import FunctionSpec, ValueSpec

# A scalar's LLVM name, or the members of a struct (a tuple) or of an array (a list).
LlvmType = str | tuple["LlvmType", ...] | list["LlvmType"]

_FLOATS = {"float16": "half", "bfloat16": "bfloat", "float32": "float", "float64": "double"}
_COMPLEX = {"complex64": "float", "complex128": "double"}


def llvm_type(value: ValueSpec) -> LlvmType:
    if value.is_array:
        if value.shape is None:
            return ("i64", "ptr")
        axes: list[LlvmType] = ["i64"] * len(value.shape)
        return ("ptr", "ptr", "i64", axes, axes) if axes else ("ptr", "ptr", "i64")
    dtype = value.element.dtype
    if value.kind == "pointer":
        return "ptr"
    if dtype in _COMPLEX:
        return (_COMPLEX[dtype],) * 2
    if value.element.bounds:
        lowest, highest = value.element.bounds
        return f"i{(highest if value.element.is_signless else highest - lowest).bit_length()}"
    return _FLOATS.get(dtype, "i1")


def _spell(type_: LlvmType) -> str:
    if isinstance(type_, list):
        return f"[{len(type_)} x {_spell(type_[0])}]"
    return type_ if isinstance(type_, str) else f"{{ {', '.join(map(_spell, type_))} }}"


def _leaves(type_: LlvmType, path: str = "") -> Iterator[tuple[str, str]]:
    """Each scalar in a type, and the indices that lead to it."""
    if isinstance(type_, str):
        yield type_, path
    else:
        for index, member in enumerate(type_):
            yield from _leaves(member, f"{path}, {index}")


class Convention:
    """How a lowered function takes its arguments.

    Plainly, a memref is one parameter for each field of its descriptor. With the C interface, it is
    a pointer to the descriptor, and a result that is a struct goes through a first pointer.
    """

    def __init__(self, spec: FunctionSpec, c_interface: bool) -> None:
        results = tuple(map(llvm_type, spec.results))
        self.result: LlvmType | None = results[0] if len(results) == 1 else results or None
        self.returns_by_pointer = c_interface and isinstance(self.result, tuple)
        # Each parameter's type, and whether it is passed by pointer.
        self.parameters: list[tuple[LlvmType, bool]] = []
        for argument in spec.arguments:
            if argument.is_array and not c_interface:
                self.parameters += [(leaf, False) for leaf, _ in _leaves(llvm_type(argument))]
            else:
                self.parameters.append((llvm_type(argument), argument.is_array))

    @property
    def function_type(self) -> FunctionType:
        parameters = tuple("ptr" if indirect else _spell(t) for t, indirect in self.parameters)
        if self.returns_by_pointer:
            return FunctionType("void", ("ptr", *parameters))
        return FunctionType(_spell(self.result or "void"), parameters)


def _is_narrow(leaf: str) -> bool:
    return leaf.startswith("i") and leaf != "i64"


class Adapters:
    """Collects adapters as LLVM IR, and then compiles them together."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._count = 0
        self._addresses: dict[str, int] = {}

    def _pointer(self, address: int) -> str:
        """An import, so that the same code serves whatever it is bound to."""
        name = f"address{len(self._addresses)}"
        self._addresses[name] = address
        return f"@{name}"

    def _emit(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def _begin(self, type_: FunctionType) -> tuple[str, list[str]]:
        self._count += 1
        name = f"adapter{self._count}"
        parameters = [f"{parameter} %p{i}" for i, parameter in enumerate(type_.parameters)]
        extension = "zeroext " * (type_.result == "i1")
        self._lines.append(f"define {extension}{type_.result} @{name}({', '.join(parameters)}) {{")
        return name, parameters

    def _slot(self, slots: str, index: int) -> str:
        return "ptr " + self._emit(f"getelementptr i64, ptr {slots}, i64 {index}")

    def through_slots(self, convention: Convention, handler: int, context: int) -> str:
        """An adapter that calls `handler(context, arguments, results)`. Returns its name."""
        name, parameters = self._begin(convention.function_type)
        destination = parameters.pop(0) if convention.returns_by_pointer else None
        scalars = []
        for (type_, indirect), value in zip(convention.parameters, parameters, strict=True):
            if indirect:
                value = f"{_spell(type_)} " + self._emit(f"load {_spell(type_)}, {value}")
            for leaf, path in _leaves(type_):
                scalar = f"{leaf} {self._emit(f'extractvalue {value}{path}')}" if path else value
                scalars.append(
                    "i64 " + self._emit(f"sext {scalar} to i64") if _is_narrow(leaf) else scalar
                )

        result_leaves = list(_leaves(convention.result)) if convention.result else []
        arguments = self._emit(f"alloca [{len(scalars) + 1} x i64]")
        results = self._emit(f"alloca [{len(result_leaves) + 1} x i64]")
        for index, scalar in enumerate(scalars):
            slot = self._slot(arguments, index)
            self._lines.append(f"store {scalar}, {slot}")
        target, first = self._pointer(handler), self._pointer(context)
        self._lines.append(f"call void {target}(ptr {first}, ptr {arguments}, ptr {results})")

        whole = _spell(convention.result or "void")
        value = "poison" if convention.result else ""
        for index, (leaf, path) in enumerate(result_leaves):
            slot = self._slot(results, index)
            scalar = self._emit(f"load {'i64' if _is_narrow(leaf) else leaf}, {slot}")
            if _is_narrow(leaf):
                scalar = self._emit(f"trunc i64 {scalar} to {leaf}")
            value = (
                self._emit(f"insertvalue {whole} {value}, {leaf} {scalar}{path}")
                if path
                else scalar
            )
        if destination:
            self._lines += [f"store {whole} {value}, {destination}", "ret void }"]
        else:
            self._lines.append(f"ret {whole} {value} }}")
        return name

    def _temporary(self, type_: str) -> str:
        """With room to read whole registers from it."""
        return self._emit(f"alloca [{layout_of(type_).size + 16} x i8], align 16")

    def _as_c_takes(self, passing: Passing, value: str) -> list[str]:
        if passing.is_natural:
            return [value]
        place = self._temporary(passing.type)
        self._lines.append(f"store {value}, ptr {place}")
        if passing.registers is None:
            alignment = max(layout_of(passing.type).alignment, 8)
            return [f"ptr byval({passing.type}) align {alignment} {place}"]
        return [
            f"{register} " + self._emit(f"load {register}, {self._slot(place, index)}")
            for index, register in enumerate(passing.registers)
        ]

    def forward(
        self,
        declared: FunctionType,
        actual: FunctionType,
        address: int,
        extra: Sequence[int],
        unsigned: Container[int],
    ) -> str:
        """An adapter that calls a C function by C's rules for structs and for an ellipsis.

        `extra` are more arguments for it. `unsigned` has the positions of unsigned parameters.
        """
        name, values = self._begin(declared)
        result = Passing(declared.result, [declared.result])
        passings = [Passing(type_, [type_]) for type_ in declared.parameters]
        if passed_otherwise(declared):
            result, passings = classify(declared)
        arguments: list[str] = []
        fixed = 0
        for index, (passing, value) in enumerate(zip(passings, values, strict=True)):
            is_fixed = not actual.is_variadic or index < len(actual.parameters)
            # C promotes what it passes to an ellipsis.
            if not is_fixed and passing.type == "float":
                value = "double " + self._emit(f"fpext {value} to double")
            elif passing.type in ("i1", "i8", "i16"):
                widen = "zext" if passing.type == "i1" or index in unsigned else "sext"
                value = "i32 " + self._emit(f"{widen} {value} to i32")
            arguments += self._as_c_takes(passing, value)
            fixed = len(arguments) if is_fixed else fixed
        arguments += [f"i64 {value}" for value in extra]

        returned = declared.result if result.is_natural else in_registers(declared).result
        place = None if result.is_natural else self._temporary(declared.result)
        if place and result.registers is None:
            arguments.insert(0, f"ptr sret({declared.result}) {place}")
            fixed += 1
        type_ = returned
        if actual.is_variadic:
            types = ["ptr" if a.startswith("ptr") else a.rpartition(" ")[0] for a in arguments]
            type_ = str(FunctionType(returned, tuple(types[:fixed]), is_variadic=True))
        call = f"call {type_} {self._pointer(address)}({', '.join(arguments)})"
        if returned == "void":
            self._lines.append(call)
            value = ""
        else:
            value = self._emit(call)
        if place:
            if value:
                self._lines.append(f"store {returned} {value}, ptr {place}")
            value = self._emit(f"load {declared.result}, ptr {place}")
        self._lines.append(f"ret {declared.result} {value} }}")
        return name

    def load(self) -> engine.Library:
        imports = [f"@{name} = external global i8" for name in self._addresses]
        code = _compile("\n".join([*imports, *self._lines]))
        addresses = {
            name: self._addresses.get(name) or runtime_symbols()[name].address
            for name in engine.imports(code)
        }
        return engine.Library(code, addresses, False)


@functools.lru_cache(maxsize=64)
def _compile(text: str) -> bytes:
    """Each load of a pickle binds its symbols anew."""
    source = Source(text.encode(), "<adapters>", is_llvm=True)
    return compile_to(
        "object", source, Options(opt_level=0, checks=False, export_symbols=True)
    ).code
