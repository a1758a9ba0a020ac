"""The ops of one function, in nested blocks. Repeated and unused ones are left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

from mlirjit._frontend.ir.facts import Facts
from mlirjit._frontend.ir.refusal import Unreachable
from mlirjit._frontend.ir.scalars import BOOL, DType, Number, ScalarOps, Value, mlir_type
from mlirjit._frontend.ir.ssa import SSAValue, defining, names_of, types_of

_NAMES = re.compile(r"%[\w.]+")
_SUMS_AND_PRODUCTS = ("arith.addf", "arith.subf", "arith.mulf")
_LIBM = {f"math.{name}": name for name in ("log", "log2", "log1p", "exp", "cos", "acos")}
_LIBM["math.powf"] = "pow"
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
SAFE = "{mlirjit.safe}"
# Stands among the origins of written memory for the state of a borrowed random generator.
STREAM_STATE = "<stream state>"
# The origin of all memory that may be seen from outside the program, or through a container.
SHARED = "argument"
# What starts the origin that stands for a change to a container.
CONTAINER_STATE = "<slot "
# What a function is compiled with. A callee, a generator or a lazy array may have its own.
SETTINGS = ("checks", "fastmath", "uses_libm", "numba")


def routine_text(
    callee: str | None, operands: Sequence[SSAValue], gives: DType | None, *notes: str
) -> str:
    attributes = ", ".join([*[f'callee = "{callee}"'] * bool(callee), *notes])
    type_ = f"({types_of(operands)}) -> ({'' if gives is None else mlir_type(gives)})"
    return f'"mlirjit.routine"({names_of(operands)}) {{{attributes}}} : {type_}'


class Block:
    """A run of lines. It is a region's body, or else stands inside another run."""

    def __init__(self, parent: Block | None, age: int) -> None:
        self.parent = parent
        # It sees only what its parent held at this moment, since it may be filled in later.
        self.age = age
        # Each line has the name of its result if it may be dropped when that is unused.
        self.items: list[tuple[str | None, str] | Block] = []
        self.known: dict[Hashable, tuple[int, Any]] = {}
        # If set, the whole block is dropped unless this value is used.
        self.result: str | None = None

    def render(self, used: set[str], backwards: list[str]) -> None:
        for item in reversed(self.items):
            if isinstance(item, Block):
                if item.result is None or item.result in used:
                    item.render(used, backwards)
            elif item[0] is None or item[0] in used:
                backwards.append(item[1])
                used.update(_NAMES.findall(item[1]))

    def _lines(self) -> Iterator[tuple[Block, tuple[str | None, str]]]:
        for item in self.items:
            yield from item._lines() if isinstance(item, Block) else [(self, item)]

    def hoist(self, name: str, ahead: Block, constants: Block) -> bool:
        """Moves the arithmetic that computes a value to `ahead`. False if it needs this block."""
        is_older = not name[1:].isdigit() or int(name[1:]) < ahead.age
        if is_older or any(line[0] == name for x in (ahead, constants) for _, line in x._lines()):
            return True
        for block, line in self._lines():
            if line[0] != name:
                continue
            operation, operands = line[1].split()[2], _NAMES.findall(line[1])[1:]
            if not operation.startswith("arith.") or operation in _DIVISIONS:
                return False
            if not all(self.hoist(operand, ahead, constants) for operand in operands):
                return False
            block.items.remove(line)
            ahead.items.append(line)
            return True
        return False


class Builder(ScalarOps):
    def __init__(self, declarations: dict[str, str], name: str = "", host: Any = None) -> None:
        # The program that it writes a function of: a `walker.calls.Host`.
        self.host = host
        self.facts: Facts = host.facts if host else Facts()
        # The module's external functions and constants, by name.
        self.declarations = declarations
        # A View of each array that the program reads from outside itself.
        self.globals: list[Any] = []
        self._clock = 0
        self._constants = Block(None, 0)
        self.block = self._body = Block(None, 0)
        self.location = "loc(unknown)"
        # The location of the call that is being inlined; None outside any Python function.
        self._call_site: str | None = None
        self.checks = True
        self.fastmath = False
        # Set for code that must give the very bits that C would.
        self.uses_libm = False
        # For a function that was written for Numba: its `Dialect`.
        self.numba: Any = None
        # For each derivative around: where containers keep their floats.
        self.arenas: list[Any] = []
        # Where in one of our own overloads the walk is. Its ops have the location of its call.
        self.place_in_library = ""
        # The names of the function's parameters.
        self.parameters: set[str] = set()
        # The origins of the new arrays whose order in memory is sure to be NumPy's.
        self.exact_orders: set[str] = set()
        self._memory_version = 0
        self._written: set[str] = set()
        # For the origins that `note_state` was given: when that last was.
        self.changed_at: dict[str, int] = {}
        self._is_initializing = False
        # For `program_point`: the loop around, and how often each location has come up in it.
        self._scope: tuple[Hashable, ...] = (name,)
        # For `site`: stands for this function in every walk of the program.
        self.identity: Hashable = None
        self._visits: Counter[str] = Counter()
        self.loop_depth = self.prange_depth = 0
        # For each derivative around, from the outermost: "f" for forward mode, or "r" for reverse.
        self.modes = ""
        self._allocated: set[str] = set()
        # Set for code that runs a second time, which should not print again.
        self.is_quiet = False
        # Set inside `with np.errstate(over="ignore")`.
        self.ignores_overflow = False
        # Set inside `try`, where an error must come from the expression that causes it.
        self.is_in_try = False
        self.is_kernel = self.has_barrier = False
        # Whether it calls a Module that may have state, or symbols that do.
        self.calls_outside = False
        self._made: dict[tuple[str, str], Value] = {}
        # They fill in reserved places, once all else has been emitted.
        self.last_steps: list[Callable[[], object]] = []

    def for_callee(self, name: str) -> Builder:
        """A builder for another function of the module, with the same settings."""
        callee = Builder(self.declarations, name, self.host)
        for setting in (*SETTINGS, "location", "modes", "is_quiet", "ignores_overflow"):
            setattr(callee, setting, getattr(self, setting))
        return callee

    @property
    def checks_numbers(self) -> bool:
        """Whether arithmetic raises and warns as Python's and NumPy's does."""
        return self.checks and not self.numba

    @property
    def derivative_depth(self) -> int:
        return len(self.modes)

    def context(self) -> dict[str, Any]:
        """The attributes that belong to the function being walked, for `overriding`."""
        names = (*SETTINGS, "location", "place_in_library", "_call_site")
        return {name: getattr(self, name) for name in names}

    @contextmanager
    def overriding(self, **attributes: Any) -> Iterator[None]:
        """Sets these attributes of the Builder until the `with` block ends."""
        outer = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(outer)

    @property
    def origin(self) -> str:
        """For what is allocated here. It is the same each time that a loop is walked."""
        return self.location + self.place_in_library

    def new_origins(self) -> frozenset[str]:
        self._allocated.add(self.origin)
        escapes = self.facts.knows(("escapes", self.origin))
        return frozenset([self.origin, SHARED] if escapes else [self.origin])

    def at_entry(self) -> AbstractContextManager[Block]:
        """For ops on constants and parameters alone, which then run once for each call."""
        return self.inside(self._constants)

    def hoist(self, name: str, body: Block, ahead: Block) -> bool:
        return body.hoist(name, ahead, self._constants)

    def locate(self, position: str) -> None:
        """Gives the next ops this position, with the chain of inlined calls that leads to it."""
        inner = f"callsite({position} at {self._call_site})" if self._call_site else position
        self.location = f"loc({inner})"

    def function_body(self) -> AbstractContextManager[None]:
        """For walking a Python function. All but the outermost are inlined at `location`."""
        site = "" if self._call_site is None else self.location.removeprefix("loc(")[:-1]
        return self.overriding(_call_site=site)

    def program_point(self) -> tuple[Hashable, ...]:
        """Names this place. The name is the same each time that the loops around it are walked."""
        self._visits[self.origin] += 1
        return *self._scope, self.origin, self._visits[self.origin]

    def site(self) -> Hashable:
        """As `program_point`, but the name is the same in every walk of the whole program."""
        return self.identity, *self.program_point()[1:]

    @contextmanager
    def loop_body(self, loop: tuple[Hashable, ...]) -> Iterator[None]:
        """For one walk of the body of the loop at that program point."""
        outer = self._scope, self._visits
        self._scope, self._visits = loop, Counter()
        self.loop_depth += 1
        self.facts.loops += 1
        # The iteration before may have written anywhere.
        self.note_write()
        try:
            yield
        finally:
            self._scope, self._visits = outer
            self.loop_depth -= 1

    @contextmanager
    def derivative_region(self, mode: str) -> Iterator[None]:
        """No lazy array from one side of the region's boundary is computed on the other."""
        self.note_write()
        try:
            with self.overriding(modes=self.modes + mode):
                yield
        finally:
            self.note_write()

    @property
    def memory_version(self) -> int:
        """What is read from memory stays valid while this does not change."""
        return self._memory_version

    def note_write(self, origins: Iterable[str] = ()) -> None:
        """`View.store`, `assign` and `call` do this. Only a new way to write memory needs to."""
        if not self._is_initializing:
            self._clock += 1
            self._memory_version = self._clock
            self._written.update(origins)

    def note_state(self, origins: Iterable[str]) -> None:
        """For a write to memory that no array of the program can see."""
        self._clock += 1
        self.changed_at |= dict.fromkeys(origins, self._clock)
        self._written.update(origins)

    @property
    def now(self) -> int:
        return self._clock

    def initializing(self) -> AbstractContextManager[None]:
        """For filling an array that nothing else can see yet. Lazy arrays stay lazy meanwhile."""
        return self.overriding(_is_initializing=True)

    @contextmanager
    def collecting_writes(self) -> Iterator[set[str]]:
        """Gives a set that gets the origins of the memory that is written meanwhile."""
        outer, self._written = self._written, set()
        try:
            yield self._written
        finally:
            outer |= self._written
            self._written = outer

    @contextmanager
    def collecting_allocations(self) -> Iterator[set[str]]:
        """Gives a set that gets the origins of the arrays that are made meanwhile."""
        outer, self._allocated = self._allocated, set()
        try:
            yield self._allocated
        finally:
            outer |= self._allocated
            self._allocated = outer

    @contextmanager
    def library_call(self, given: Callable[[], Iterable[str]]) -> Iterator[None]:
        """If it writes only to its own new arrays, the caller's lazy arrays stay lazy.

        The origins of all that it allocates start with `location`. `given` lists its arguments'.
        """
        version = self._memory_version
        with self.collecting_writes() as written:
            yield
        arrays = [x for x in written if not x.startswith((STREAM_STATE, CONTAINER_STATE))]
        if all(x.startswith(self.location) for x in arrays) and written.isdisjoint(given()):
            self._memory_version = version

    def barrier(self) -> None:
        """After it, other threads' stores are seen."""
        self.statement("gpu.barrier")
        self.has_barrier = True
        self.note_write()

    def text(self) -> str:
        while self.last_steps:
            self.last_steps.pop()()
        used: set[str] = set()
        backwards: list[str] = []
        self._body.render(used, backwards)
        self._constants.render(used, backwards)
        return "\n".join(reversed(backwards))

    def fresh(self) -> str:
        self._clock += 1
        return f"%{self._clock}"

    def new_block(self) -> Block:
        self._clock += 1
        return Block(self.block, self._clock)

    def reserve(self) -> Block:
        """A place here for ops that may be written later."""
        self.block.items.append(block := self.new_block())
        return block

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that undoes all that is added to the current block from now on."""
        block, count, started = self.block, len(self.block.items), self._clock
        self._clock += 1

        def undo() -> None:
            del block.items[count:]
            block.known = {key: found for key, found in block.known.items() if found[0] <= started}

        return undo

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def recall(self, key: Hashable) -> Any:
        """What was remembered under this key by code that is sure to have run, or None."""
        block: Block | None = self.block
        limit = self._clock + 1
        while block:
            if (found := block.known.get(key)) and found[0] < limit:
                return found[1]
            limit, block = min(limit, block.age), block.parent
        return None

    def remember(self, key: Hashable, what: Any) -> None:
        self.block.known[key] = (self._clock, what)

    def statement(self, text: str) -> None:
        self.block.items.append((None, f"{text} {self.location}"))

    def regions(self, *parts: str | Block) -> None:
        """An op with regions, as its text between them. It ends with text."""
        self.block.items += [
            part if isinstance(part, Block) else (None, part) for part in parts[:-1]
        ]
        self.statement(str(parts[-1]))

    def once(self, text: str) -> str:
        """The result of an op that may be dropped, but not shared: a load or an allocation."""
        name = self.fresh()
        self.block.items.append((name, f"{name} = {text} {self.location}"))
        return name

    def pure(self, text: str) -> str:
        name: str | None = self.recall(text)
        if name is None:
            self.remember(text, name := self.once(text))
        return name

    def value(self, text: str, dtype: DType) -> Value:
        return Value(self.pure(text), dtype)

    def op(self, name: str, *operands: Value, gives: DType | None = None) -> Value:
        if self.uses_libm and name in _LIBM and operands[0].dtype == float:
            return self.function_of(_LIBM[name], operands, operands[0].dtype)
        if name in _DIVISIONS:
            note = f" {SAFE}"
        else:
            note = " fastmath<reassoc,contract>" * (self.fastmath and name in _SUMS_AND_PRODUCTS)
        names, dtype = ", ".join([operand.name for operand in operands]), operands[-1].dtype
        text = f"{name} {names}{note} : {mlir_type(dtype)}"
        return Value(self.pure(text), dtype if gives is None else gives)

    def constant(self, number: Number, dtype: DType) -> Value:
        key = (repr(number), dtype.str)
        if key not in self._made:
            with self.inside(self._constants):
                self._made[key] = super().constant(number, dtype)
        return self._made[key]

    def index_constant(self, number: int) -> str:
        with self.inside(self._constants):
            return self.pure(f"arith.constant {number} : index")

    def reinterpret(
        self,
        source: SSAValue,
        offset: int | str,
        sizes: Sequence[int | str],
        strides: Sequence[int | str],
        type_: str,
    ) -> SSAValue:
        lengths, steps = (", ".join(map(str, numbers)) for numbers in (sizes, strides))
        layout = f"offset: [{offset}], sizes: [{lengths}], strides: [{steps}] {SAFE}"
        text = f"memref.reinterpret_cast {source.name} to {layout} : {source.type} to {type_}"
        return SSAValue(self.pure(text), type_)

    def call(
        self,
        name: str,
        operands: Sequence[SSAValue],
        results: Sequence[SSAValue] = (),
        note: str = "",
        written: Iterable[str] = (),
    ) -> None:
        """`written` has the origins of the memory that the callee may write."""
        type_ = f"({types_of(operands)}) -> ({types_of(results)})"
        head = f"{defining(results)}func.call @{name}({names_of(operands)})"
        self.statement(f"{head} {note} : {type_}")
        self.note_write(written)
        self.note_state(written)

    def function_of(self, callee: str, operands: Sequence[Value], gives: DType) -> Value:
        """Calls a library's function of numbers, which has no other effect."""
        ssa = [SSAValue(x.name, mlir_type(x.dtype)) for x in operands]
        return self.value(routine_text(callee, ssa, gives), gives)

    def routine(
        self,
        callee: str | None,
        operands: Sequence[SSAValue],
        gives: DType | None = None,
        written: Sequence[int] = (),
        is_stateful: bool = False,
    ) -> str:
        """Calls a library's function that has effects, and returns the name of its result."""
        name = self.fresh()
        notes = [f"written = array<i32: {', '.join(map(str, written))}>"] * bool(written)
        text = routine_text(callee, operands, gives, *notes, *["stateful"] * is_stateful)
        self.statement(text if gives is None else f"{name} = {text}")
        return name

    def fail(self, error: type[Exception], message: str, *details: Value) -> NoReturn:
        self.require(self.constant(False, BOOL), error, message, *details)
        raise Unreachable
