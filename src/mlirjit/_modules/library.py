"""A program in memory: the one road from an object file to Functions."""

from __future__ import annotations

import _thread
import atexit
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence

from mlirjit._base.source import Source
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler.driver import Program
from mlirjit._errors import FAULTS, RAISED, KernelAssertionError, LinkError, located, read_positions
from mlirjit._linking.imports import C_INTERFACE_PREFIX
from mlirjit._linking.resolve import Linker
from mlirjit._native import engine, host
from mlirjit._native.function import Function, read_site
from mlirjit._values.foreign_memory import view_address
from mlirjit._values.help import describe_function, python_signature
from mlirjit._values.signature import FunctionSpec, ValueSpec

if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray

    from mlirjit._compiler.variant import Variant

ENTRY_PREFIX = "mlirjit_entry_"
_LIFECYCLE = FunctionSpec(
    {"name": "constructors", "text": "() -> ()", "arguments": [], "results": [], "obstacle": ""}
)


def kernel_error(
    status: int,
    site: int,
    details: tuple[int, int],
    source: Source | None,
    classes: Mapping[str, type] = {},
    place: tuple[int, ...] = (-1,),
    callers: Sequence[bytes] = (),
) -> BaseException:
    """`place` has a kernel's block and thread, unless it starts with a negative number.

    `callers` has the positions of the calls that were under way, outermost first.
    """
    where = f"in block {place[:3]}, thread {place[3:]}" if place[0] >= 0 else ""
    position, *_, text = read_site(site, 3 if status == RAISED else 2)
    at, *chain = (
        (file, line, column, source.line(file, line) if source and line else None)
        for positions in (position, *callers[::-1])
        for file, line, column in read_positions(positions)
    )
    notes = [
        located("note: called from here", *item) if item[1] else f"note: in {item[0]}"
        for item in chain
        if item[0]
    ]
    message = text.decode(errors="replace")
    if status == RAISED:
        from mlirjit._base.templates import exception

        return exception(message, details, classes, at, where, notes)
    if FAULTS[status] is not KernelAssertionError:
        message = message.replace("{0}", str(details[0])).replace("{1}", str(details[1]))
    message += f" ({where})" * bool(where)
    return FAULTS[status](message, *at, notes) if at[1] else FAULTS[status](message, details=notes)


class Library:
    """Loaded code and all that it needs. Functions, and arrays on its globals, keep it alive."""

    _has_destructors = False
    # For its Functions, whose layer is below these.
    describe_function = staticmethod(describe_function)
    python_signature = staticmethod(python_signature)

    def __init__(
        self,
        program: Program,
        linker: Linker,
        variant: Variant | None = None,
        executable: Any = None,
    ) -> None:
        self.source = program.source
        self.options = program.options
        self.interface = program.interface
        self.variant = variant
        # The Executable that it was loaded from, or has been pickled as.
        self.executable = executable
        # A weak reference to its Module.
        self.module: Callable[[], Any] = lambda: None
        self.linker = linker
        # Those that a Python function raises or returns, which may have no name to find them by.
        self.classes: dict[str, type] = {}
        # The unsafe options that a Python function was translated with, which no build can undo.
        self.written_with: dict[str, bool] = {}
        self.keeps_arguments = any(
            argument.get("kept")
            for function in self.interface["functions"]
            for argument in function["arguments"]
        )
        # If it does, an item for each call in progress: a list changes atomically, unlike a count.
        self.running: list[None] = []
        self._kept: dict[tuple[int, int], object] = {}
        # Held by calls that take turns. It is reentrant, so that a signal handler cannot deadlock.
        self.lock = _thread.RLock()
        try:
            self._loaded = engine.Library(
                program.code, linker.resolve(program), program.options.debug
            )
            if program.interface["constructors"]:
                self._run("mlirjit_construct")
        except BaseException as error:
            self.close()
            if type(error) is RuntimeError and not hasattr(self, "_loaded"):
                raise LinkError(str(error)) from None
            raise
        if locks := self.borrowed_locks():
            from mlirjit._modules.exclusive import CallsInTurn

            self.keeps_arguments, self.running = True, CallsInTurn(locks)
        self._has_destructors = program.interface["destructors"]
        if self._has_destructors or linker.libraries:
            _to_close_at_exit.add(self)

    def close(self, unload: bool = True) -> None:
        """Runs the program's destructors, then those of its shared libraries."""
        try:
            if self._has_destructors:
                self._has_destructors = False
                self._run("mlirjit_destruct")
        finally:
            self.linker.release(unload)

    __del__ = close

    def lenders(self) -> list[Library]:
        """Those that it has copies of, and shares memory with, in one order for all callers."""
        owners = (getattr(value, "owner", None) for value in self.linker.used.values())
        return sorted({owner for owner in owners if isinstance(owner, Library)}, key=id)

    def borrowed_locks(self) -> list[Any]:
        """Of the lenders whose calls take turns."""
        return [
            library.lock
            for library in self.lenders()
            if any("takes_turns" in function for function in library.interface["functions"])
        ]

    def _run(self, entry: str) -> None:
        Function(_LIFECYCLE, self, self._loaded.address(entry))()

    def function(self, spec: FunctionSpec) -> Function:
        plain = self._function_at(spec.name, spec)
        if "takes_turns" in spec.description and not spec.obstacle:
            from mlirjit._modules.exclusive import call_in_turn

            return Function(spec, self, 0, functools.partial(call_in_turn, self.lock, plain))
        if "with_descriptors" not in spec.description:
            return plain
        from mlirjit._modules.lowered import call_either, with_memrefs

        entry, typed = spec.description["with_descriptors"]["entry"], with_memrefs(spec)
        has_memrefs = typed.obstacle or any(v.is_array for v in typed.arguments + typed.results)
        if entry == spec.name and not has_memrefs:
            return plain
        if entry == spec.name and not typed.obstacle and not typed.is_composite:
            return Function(typed, self, self._loaded.address(ENTRY_PREFIX + entry), plain=plain)
        either = functools.partial(call_either, self._function_at(entry, typed), plain)
        return Function(typed, self, 0, either, plain)

    def _function_at(self, name: str, spec: FunctionSpec) -> Function:
        entry = self._loaded.address(ENTRY_PREFIX + name)
        if not spec.obstacle and any("exclusive" in x.description for x in spec.arguments):
            from mlirjit._modules.exclusive import call_checking_overlap

            return Function(
                spec,
                self,
                0,
                functools.partial(call_checking_overlap, spec, Function(spec, self, entry)),
            )
        if spec.obstacle or not spec.is_composite:
            return Function(spec, self, entry)
        from mlirjit._modules.composite import CompositeCall

        return Function(spec, self, 0, CompositeCall(spec, Function(spec.flattened(), self, entry)))

    @functools.cached_property
    def is_self_contained(self) -> bool:
        """Whether it calls nothing that could print by another way, wait, or end the process."""
        return not (self.linker.bound or self.options.debug) and all(
            item["name"].removeprefix(C_INTERFACE_PREFIX).startswith(("print", "put", "rtclock"))
            or item["type"].startswith(("float (", "double ("))
            for item in self.interface["imports"]
        )

    @property
    def shares_memory(self) -> bool:
        """Whether its code may reach one of the caller's arrays other than as an argument."""
        return bool(self.interface["globals"] or self.linker.bound or self.interface["state"])

    def is_from_libc(self, allocator: str) -> bool:
        given = self.linker.bound.get(allocator)
        return given is None or given == host.find_in_c_library(allocator)

    def make_c_entry(self, function: Function) -> Any:
        from mlirjit._linking.c_entry import make_c_entry

        return make_c_entry(function)

    def view_global(self, symbol: str, spec: ValueSpec) -> NDArray[Any]:
        address, dtype = self._loaded.address(symbol), spec.element.numpy_dtype()
        shape = [size or 0 for size in spec.shape or ()]
        return view_address(address, shape, dtype, None, self, spec.written)

    def state(self) -> dict[str, memoryview]:
        """The bytes of each global that may change, in place."""
        import ctypes

        found = {}
        for item in self.interface["state"]:
            if item["symbol"] in self.linker.storage:
                found[item["name"]] = memoryview(self.linker.storage[item["symbol"]])
            elif item["bytes"] and not item["optional"]:
                address = self._loaded.address(item["symbol"])
                memory = (ctypes.c_char * item["bytes"]).from_address(address)
                found[item["name"]] = memoryview(memory).cast("B")
        return found

    def keep(self, arrays: list[NDArray[Any]]) -> None:
        """Ends a call, and keeps its arguments for as long as the program may hold on to them."""
        for array in arrays:
            self._kept.setdefault((array.ctypes.data, array.nbytes), array)
        self.running.pop()
        if self.running or not self.interface.get("keeps_only_in_globals") or self.linker.bound:
            return
        # Listed first: another thread's call adds to it only once it has stored the address.
        keys, state = list(self._kept), self.state()
        held = {
            word
            for item in self.interface["state"]
            if item["addresses"] and item["name"] in state
            for word in state[item["name"]][: item["bytes"] // 8 * 8].cast("Q")
        }
        # A call in progress may still use an address that it took from a global.
        for key in () if self.running else keys:
            if key[0] not in held:
                self._kept.pop(key, None)

    def is_writable(self, address: int) -> bool:
        """The address may be that of a global of any Module that this one calls."""
        if self._loaded.is_read_only(address) or self.linker.is_read_only(address):
            return False
        if any(0 <= address - engine.address_of(x) < len(x) for x in self.source.weights):
            return False
        callees = (f._library for f in self.linker.used.values() if isinstance(f, Function))
        return all(library.is_writable(address) for library in callees)

    def fault(
        self,
        status: int,
        site: int,
        first: int,
        second: int,
        place: tuple[int, ...],
        callers: Sequence[bytes],
    ) -> BaseException:
        # The fault may come from another module's code, whose source we do not have.
        source = self.source if self._loaded.is_read_only(site) else None
        return kernel_error(status, site, (first, second), source, self.classes, place, callers)


_to_close_at_exit: weakref.WeakSet[Library] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    # Daemon threads may still be running this code, so it stays in memory.
    for library in list(_to_close_at_exit):
        library.close(unload=False)
