"""The pure-Python path: the same lowering, then llvmlite's JIT, and calls through ctypes.

It is far slower to call than `mlirjit.compile`. It serves as a baseline and as a second opinion.
"""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mlirjit._base.options import options_from
from mlirjit._compiler.driver import Program, compile_to
from mlirjit._compiler.linking import read_sources
from mlirjit._compiler.variant import Variant
from mlirjit._errors import FAULTS, RAISED
from mlirjit._linking.resolve import Linker, PathLike
from mlirjit._modules.composite import CompositeCall
from mlirjit._modules.library import ENTRY_PREFIX, kernel_error
from mlirjit._modules.module import Module
from mlirjit._native import engine
from mlirjit._values.foreign_memory import view_address
from mlirjit._values.signature import FunctionSpec, ValueSpec

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["compile"]


def compile(
    source: object,
    *,
    opt_level: int = 3,
    pipeline: str | None = None,
    symbols: Mapping[str, Any] | None = None,
    shared_libs: Iterable[PathLike] | None = None,
    checks: bool = True,
    fastmath: bool = False,
    parallel: bool = True,
    cache: bool = True,
) -> Module:
    """As `mlirjit.compile`. It needs llvmlite, which the `reference` extra installs.

    Its results are always copies, and its calls heed neither Ctrl-C nor the depth of the stack.
    """
    options = options_from(locals())
    program = compile_to("prepared", read_sources(source), options)
    jit = _Jit(program, Linker(symbols, shared_libs))
    specs = map(FunctionSpec, program.interface["functions"])
    functions = {spec.name: _Function(spec, jit) for spec in specs}
    return Module(functions, functions, Variant("host", program.source, options))


@functools.cache
def _llvm() -> Any:
    try:
        import llvmlite.binding as llvm
    except ImportError as error:
        raise ImportError("mlirjit.reference needs llvmlite: pip install llvmlite") from error
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm


@functools.cache
def _runtime() -> ctypes.CDLL:
    folder = os.path.dirname(engine.__file__)
    runtime = ctypes.CDLL(os.path.join(folder, "libmlirjit_runtime.so"))
    address = ctypes.c_void_p
    runtime.mlirjit_run.argtypes = [address, address, address, address, ctypes.c_size_t, address]
    runtime.mlirjit_finish.argtypes = runtime.mlirjit_release.argtypes = [address]
    runtime.mlirjit_adopt.argtypes = [address, address]
    return runtime


class _Call(ctypes.Structure):
    """The start of an mlirjit_call."""

    _fields_ = (
        ("status", ctypes.c_int32),
        ("site", ctypes.c_size_t),
        ("details", ctypes.c_int64 * 2),
        ("place", ctypes.c_int64 * 6),
        ("warning", ctypes.c_size_t),
        ("thread_state", ctypes.c_void_p),
        ("error", ctypes.py_object),
    )


class _Jit:
    def __init__(self, program: Program, linker: Linker) -> None:
        self._linker = linker
        llvm = _llvm()
        level = program.options.opt_level
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(),
            features=llvm.get_host_cpu_features().flatten(),
            opt=level,
            reloc="pic",
            codemodel="small",
        )
        module = llvm.parse_assembly(program.code.decode())
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(level))
        passes.getModulePassManager().run(module, passes)
        code = machine.emit_object(module)

        library = llvm.JITLibraryBuilder().add_object_img(code)
        for name, address in linker.resolve(program._replace(code=code)).items():
            library.import_symbol(name, address)
        for function in module.functions:
            if function.name.startswith((ENTRY_PREFIX, "mlirjit_construct")):
                library.export_symbol(function.name)
        self.source = program.source
        self._session = llvm.create_lljit_compiler(machine, use_jit_link=True)
        self.entries = library.link(self._session, "program")
        if program.interface["constructors"]:
            _run(self, self.entries["mlirjit_construct"], [], [])

    def __del__(self) -> None:
        self._linker.release(unload=True)


class _Function:
    def __init__(self, spec: FunctionSpec, jit: _Jit) -> None:
        self.__name__ = spec.name
        self.signature = spec.text
        self._spec = spec
        self._jit = jit

    def __call__(self, /, *given: object, **keywords: object) -> Any:
        spec = self._spec
        if spec.obstacle:
            raise TypeError(f"{spec.name}() cannot be called: {spec.obstacle}")
        if spec.is_composite:
            return CompositeCall(spec, _Function(spec.flattened(), self._jit))(*given, **keywords)
        arguments, out = spec.bind(given, keywords)
        destinations = [] if out is None else spec.destinations(out)
        kept: list[Any] = []
        slots = [
            slot
            for parameter, argument in zip(spec.arguments, arguments, strict=True)
            for slot in _pack(parameter, parameter.convert(argument), kept)
        ]
        results = _run(self._jit, self._jit.entries[ENTRY_PREFIX + spec.name], slots, spec.results)
        spec.deliver(results, destinations)
        return results[0] if len(results) == 1 else tuple(results) or None


def _run(jit: _Jit, entry: int, slots: list[int], results: list[ValueSpec]) -> list[Any]:
    runtime = _runtime()
    call = (ctypes.c_int64 * (runtime.mlirjit_call_size() // 8))()
    packed = (ctypes.c_int64 * len(slots))(*slots)
    returned = (ctypes.c_int64 * sum(result.slots for result in results))()
    status = runtime.mlirjit_run(call, None, entry, packed, len(slots), returned)
    try:
        if status:
            fault = _Call.from_buffer(call)
            if status not in FAULTS and status != RAISED:
                error = fault.error
                ctypes.pythonapi.Py_DecRef(ctypes.py_object(error))
                raise error
            raise kernel_error(
                status, fault.site, tuple(fault.details), jit.source, place=tuple(fault.place)
            )
        remaining = iter(returned)
        return [
            _unpack(spec, [next(remaining) for _ in range(spec.slots)], call) for spec in results
        ]
    finally:
        runtime.mlirjit_finish(call)


def _pack(spec: ValueSpec, value: Any, kept: list[Any]) -> Iterable[int]:
    kept.append(value)
    if spec.kind == "pointer":
        return [value[0]]
    if spec.kind == "scalar":
        if isinstance(value, int):
            return [value]
        with np.errstate(over="ignore"):
            parts = np.array([value], spec.element.numpy_dtype())
        return [int.from_bytes(part.tobytes(), "little") for part in parts.view(parts.real.dtype)]
    if spec.kind == "tensor":
        # An output may overlap it.
        value = value.copy()
        kept.append(value)
    descriptor = _describe(spec, value)
    if not spec.is_unranked:
        return descriptor
    kept.append((ctypes.c_int64 * len(descriptor))(*descriptor))
    return [value.ndim, ctypes.addressof(kept[-1])]


def _describe(spec: ValueSpec, array: NDArray[Any]) -> list[int]:
    address, offset = array.ctypes.data, spec.offset or 0
    strides = [stride // array.itemsize for stride in array.strides]
    return [address, address - offset * array.itemsize, offset, *array.shape, *strides]


def _unpack(spec: ValueSpec, slots: list[int], call: object) -> Any:
    if spec.kind == "pointer":
        return slots[0]
    if spec.kind == "scalar":
        return _unpack_scalar(spec, slots)
    if spec.is_unranked:
        rank, address = slots
        slots = list((ctypes.c_int64 * (3 + 2 * rank)).from_address(address))
        _runtime().mlirjit_adopt(call, address)
        _runtime().mlirjit_release(address)
    _, aligned, offset, *layout = slots
    sizes, strides = layout[: len(layout) // 2], layout[len(layout) // 2 :]
    dtype = spec.element.numpy_dtype()
    return view_address(
        aligned + offset * dtype.itemsize, sizes, dtype, strides, None, False
    ).copy()


def _unpack_scalar(spec: ValueSpec, slots: list[int]) -> Any:
    if spec.element.bounds:
        lowest, highest = spec.element.bounds
        return slots[0] if lowest else slots[0] & highest
    if spec.element.dtype == "bool":
        return bool(slots[0] & 1)
    width = spec.element.itemsize // len(slots)
    data = b"".join(slot.to_bytes(8, "little", signed=True)[:width] for slot in slots)
    number = np.frombuffer(data, spec.element.numpy_dtype())[0]
    return complex(number) if len(slots) == 2 else float(number)
