"""A Python function as a module of MLIR, for one set of argument types."""

from __future__ import annotations

import contextlib
import enum
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._base.templates import Template, class_name
from mlirjit._errors import CompileError
from mlirjit._frontend.ir.access_paths import AccessPaths
from mlirjit._frontend.ir.builder import SHARED, Builder
from mlirjit._frontend.ir.facts import SHARES_ARRAYS, SUMS_ARE_ARRAYS, Facts, Restart
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.scalars import quoted
from mlirjit._frontend.ir.ssa import SSAValue, declared, listed
from mlirjit._frontend.library.containers.iterables import yield_to_python
from mlirjit._frontend.library.numba_library import sample_of
from mlirjit._frontend.ops.handing import template_of, whole_elements
from mlirjit._frontend.ops.streams import borrowed
from mlirjit._frontend.program.arguments import classes_in, unboxed
from mlirjit._frontend.program.calls import Calls
from mlirjit._frontend.program.survey import with_other_calls
from mlirjit._frontend.program.versions import emit_dispatch, viewed_like
from mlirjit._frontend.values.arrays import Array, View, constant_array
from mlirjit._frontend.values.buffers import as_buffer
from mlirjit._frontend.values.enums import as_member, enum_of
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.parameters import (
    ArrayKind,
    Buffer,
    ContainerKind,
    GeneratorKind,
    ScalarKind,
    argument_view,
    element_note,
)
from mlirjit._frontend.values.slots import Slot
from mlirjit._frontend.values.values import FixedList, Maybe, Missing, rebuilt
from mlirjit._frontend.walker.captures import Captures, NewArray
from mlirjit._frontend.walker.source import syntax_of
from mlirjit._native.dispatch import layout_of
from mlirjit._native.kinds import kind_of
from mlirjit._values.categories import category_of, is_container

_MOST_WALKS = 400


class Subject(NamedTuple):
    # A Python function, or a Transform.
    callee: Any
    name: str
    # The Python function that it comes down to, if any.
    origin: Any
    is_kernel: bool
    # If it was written for Numba.
    dialect: Any = None


class Request(NamedTuple):
    # For each parameter: a ScalarKind, an ArrayKind, a tuple of such, or a static value.
    kinds: Mapping[str, Any]
    signature: inspect.Signature
    # If so, global arrays are further arguments; otherwise the program holds copies of them.
    is_dispatched: bool
    may_overlap: bool
    # The kinds that the dispatcher would compile for. A Function has a version for them too.
    likely: Mapping[str, Any] | None = None
    # What the dispatcher could still fix about the arguments, as `Fixed` flags.
    fixable: int = 0


class Translation(NamedTuple):
    source: Source
    entry: str
    symbols: dict[str, Any]
    classes: dict[str, type]
    paths: AccessPaths
    arrays: list[np.ndarray[Any, Any]]
    unsafe_options: dict[str, bool]
    # Gives a value of the type of its result.
    sample: Callable[[], Any]


def _leaves(kind: Any) -> list[Any]:
    is_group = isinstance(kind, tuple) and not isinstance(kind, ArrayKind | ScalarKind)
    return [leaf for item in kind for leaf in _leaves(item)] if is_group else [kind]


def _is_mutable(kind: type) -> bool:
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    return category_of(kind) in ("list", "dict", "object") and not is_frozen


class _Writer:
    def __init__(
        self,
        subject: Subject,
        request: Request,
        options: Options,
        calls: Calls,
        general: _Writer | None = None,
    ) -> None:
        """With `general`, it writes the version of that function for its likely arguments."""
        self.subject, self.request, self.options, self.general = subject, request, options, general
        self.syntax = subject.origin and syntax_of(subject.origin)
        self.calls = calls
        self.builder = builder = Builder(self.calls.declarations, host=calls)
        builder.checks, builder.fastmath = options.checks, options.fastmath
        builder.is_kernel, builder.numba = subject.is_kernel, subject.dialect
        if self.syntax:
            builder.locate(self.syntax.position(self.syntax.node))
        # Whether the arguments have been tested, as the dispatcher tests them.
        self.is_exact = request.is_dispatched or general is not None
        has_globals = any(isinstance(x, np.ndarray) for x in calls.captures.arrays)
        self.noalias = self.is_exact and not request.may_overlap and not has_globals
        self.noalias &= not calls.facts.knows(SHARES_ARRAYS)
        self.parameters: list[tuple[SSAValue, list[str]]] = []
        self.arrays: dict[str, ArrayKind] = {}
        self.rules: list[str] = []
        self.result: Any = None
        # Those of the containers that it is given.
        self.lent: list[Slot] = []
        calls.gives_python_numbers = subject.dialect is not None
        self.results: list[tuple[SSAValue, list[str]]] = []
        self.views: dict[int, View] = {}

    def _declare_array(self, name: str, kind: ArrayKind) -> None:
        notes = [element_note(kind.dtype), "mlirjit.numpy"]
        self.parameters.append((SSAValue(f"%{name}", kind.memref), notes))
        self.arrays[name] = kind

    def _parameter(self, name: str, kind: Any) -> Any:
        if isinstance(kind, ScalarKind):
            value = Scalar(self.builder, kind.type, f"%{name}")
            self.parameters.append((value.ssa, [element_note(value.dtype)]))
            return value
        if isinstance(kind, ArrayKind):
            self._declare_array(name, kind)
            origins = frozenset([name if self.noalias else SHARED])
            return argument_view(
                self.builder,
                SSAValue(f"%{name}", kind.memref),
                kind,
                origins,
                self.is_exact,
            )
        if isinstance(kind, GeneratorKind):
            return borrowed(kind.kind, self._object(name))
        if isinstance(kind, ContainerKind):
            has_globals = any(map(is_container, self.calls.captures.arrays))
            label, may_overlap = f"`{name}`", self.request.may_overlap or has_globals
            return unboxed(self.builder, kind.contents, self._object(name), label, may_overlap)
        if isinstance(kind, Buffer):
            return as_buffer(self._parameter(name, kind.array), kind.type)
        if isinstance(kind, int | float):
            # A member of an IntEnum is a constant, though the dispatcher passes it too.
            self._parameter(name, ScalarKind(int if isinstance(kind, int) else float))
            return self.calls.captures.lifted(self.builder, kind)
        if isinstance(kind, tuple):
            return rebuilt(
                kind, [self._parameter(f"{name}.{i}", item) for i, item in enumerate(kind)]
            )
        return kind

    def _object(self, name: str) -> Scalar:
        self.parameters.append((SSAValue(f"%{name}", "i64"), ["mlirjit.object"]))
        self.builder.parameters.add(f"%{name}")
        return Scalar(self.builder, int, f"%{name}")

    def _global(self, name: str, array: Any) -> Any:
        builder, origins = self.builder, frozenset([SHARED])
        if is_container(array) and self.request.is_dispatched:
            # It may be among the arguments too.
            return unboxed(builder, kind_of(array), self._object(name), f"`{name}`", True)
        if is_container(array) or not isinstance(array, np.ndarray):
            return self._object(name) if self.request.is_dispatched else Missing.NOTHING
        if self.request.is_dispatched:
            kind = ArrayKind(
                array.dtype, layout_of(array)[0], tuple(size or None for size in array.shape)
            )
            self._declare_array(name, kind)
            return argument_view(
                builder, SSAValue(f"%{name}", kind.memref), kind, origins, is_dispatched=False
            )
        return constant_array(builder, name, array, origins)

    def _result(self, value: Scalar | Array) -> Template:
        if (kind := enum_of(value)) is None or not self.request.is_dispatched:
            return self._plain_result(value)
        self.calls.classes[class_name(kind)] = kind
        return ["member", class_name(kind), self._plain_result(value)]

    def _numbered(self, value: Any) -> Any:
        """With a number in place of each other member of an enum, so that `_result` meets it."""
        if not self.request.is_dispatched:
            return value
        if isinstance(value, enum.Enum) and not isinstance(value, Missing):
            is_flag = isinstance(value, enum.Flag)
            place = value.value if is_flag else list(type(value)).index(value)
            return as_member(number(self.builder, place), type(value))
        if isinstance(value, FixedList) and (own := [x for x in value.sites if "passed" in x]):  # type: ignore[operator]
            # The result must be that very list.
            self.calls.facts.demand(*own)
        if isinstance(value, Maybe):
            return Maybe(value.is_there, self._numbered(value.value), value.otherwise)
        if (
            type(value) is tuple
            or isinstance(value, list)
            or (isinstance(value, tuple) and hasattr(value, "_make"))
        ):
            return rebuilt(value, list(map(self._numbered, value)))
        return value

    def _plain_result(self, value: Scalar | Array) -> Template:
        if isinstance(value, Scalar):
            ssa = value.ssa
        else:
            view = self.views[len(self.results)] = whole_elements(value)
            like = self.general and self.general.views.get(len(self.results))
            ssa = (like and viewed_like(view, like)) or view.ssa
        is_numpy = isinstance(value, Array) or not (
            value.is_python or self.calls.gives_python_numbers
        )
        self.results.append((ssa, [element_note(value.dtype), "mlirjit.numpy" * is_numpy]))
        return ["result"]

    def _call(self) -> Any:
        builder, callee, parameters = (
            self.builder,
            self.subject.callee,
            self.request.signature.parameters,
        )
        values = {
            name: self._parameter(name if name.isascii() else f"argument.{i}", kind)
            for i, (name, kind) in enumerate(self.request.kinds.items())
        }
        builder.globals = [
            self._global(f"global.{i}", array) for i, array in enumerate(self.calls.captures.arrays)
        ]
        self.lent = list(builder.facts.made)
        keywords = {n: values.pop(n) for n, p in parameters.items() if p.kind == p.KEYWORD_ONLY}
        for others in [values.pop(n) for n, p in parameters.items() if p.kind == p.VAR_KEYWORD]:
            keywords.update(zip(others.names, others, strict=True))
        rest = [
            x for n, p in parameters.items() if p.kind == p.VAR_POSITIONAL for x in values.pop(n)
        ]
        given = [*values.values(), *rest]
        if not isinstance(callee, FunctionType):
            return self.calls.call(builder, callee, given, keywords, self.subject.name)
        result = self.calls.call_python(
            builder, callee, given, keywords, dialect=self.subject.dialect
        )
        if self.request.is_dispatched and self.syntax.is_generator:
            return self.calls.call(builder, yield_to_python, [result], {}, "yield")
        return result

    def _walk(self) -> Template:
        builder, callee = self.builder, self.subject.callee
        try:
            result = None
            with contextlib.suppress(Unreachable):
                result = self._call()
            if builder.is_kernel and result is not None:
                raise Refusal("a kernel cannot return a value", "store it in an array")
            self._check_changes()
            self.rules, self.result = self.calls.define_rules(builder), result
            return template_of(builder, self._numbered(result), self._result, is_result=True)
        except Unreachable:
            self.results = []
            return ["constant", None]
        except Refusal as refusal:
            if not self.syntax or not isinstance(callee, FunctionType):
                hint = f"; {refusal.hint}" if refusal.hint else ""
                raise TypeError(f"{self.subject.name}(): {refusal.message}{hint}") from None
            place = self.syntax.place(self.syntax.body[-1])
            raise CompileError(refusal.message, *place, refusal.notes) from None

    def _check_changes(self) -> None:
        """Checks the function's changes to the containers that it is given."""
        facts, origins = self.calls.facts, tuple(slot.origin for slot in self.lent)
        is_changed = any(origin.startswith(origins) for origin in self.written)
        given = _leaves(tuple(self.request.kinds.values()))
        classes = classes_in(tuple(x.contents for x in given if isinstance(x, ContainerKind)))
        # Python may change one between two items, and would not see the generator's changes.
        if (
            self.syntax
            and self.syntax.is_generator
            and (self.lent or any(map(_is_mutable, classes)))
        ):
            raise Refusal(
                "a generator that Python consumes cannot use a container or an object from outside",
                "pass it tuples and arrays, or loop over it in a jitted function",
            )
        if not is_changed:
            return
        # A global that was taken for a constant may be one of them.
        wanted = [("passed", x) for x in classes & self.calls.captures.container_classes]
        if self.request.is_dispatched and not all(map(facts.knows, wanted)):
            facts.demand(*wanted)

    def _as_body(self) -> str:
        self.builder.statement(f"return {listed([ssa for ssa, _ in self.results])}")
        return self.builder.text()

    def _as_launch(self) -> str:
        sizes = {
            part: [f"%launch.{part}.{axis}" for axis in "xyz"] for part in ("blocks", "threads")
        }
        names = (*sizes["blocks"], *sizes["threads"], "%launch.bytes")
        self.parameters += [(SSAValue(name, "index"), []) for name in names]
        head = " ".join(
            f"{part}({', '.join(f'{n}.id' for n in names)}) "
            f"in ({', '.join(f'{n}.size = {n}' for n in names)})"
            for part, names in sizes.items()
        )
        body, location = self.builder.text(), self.builder.location
        return f"gpu.launch {head} {{\n{body}\ngpu.terminator\n}} {location}\nreturn"

    def _write_body(self) -> None:
        with self.builder.collecting_writes() as self.written:
            self.template = self._walk()
        self.calls.facts.learn(*(("is written", origin) for origin in self.written))
        self.body = self._as_launch() if self.builder.is_kernel else self._as_body()

    def _function(self, head: str, body: str, notes: Sequence[str]) -> str:
        def noted(text: str, own: Sequence[str]) -> str:
            return f"{text} {{{', '.join(filter(None, own))}}}"

        parameters = ", ".join(noted(declared([ssa]), own) for ssa, own in self.parameters)
        results = ", ".join(noted(ssa.type, own) for ssa, own in self.results)
        attributes = noted("attributes", notes)
        return (
            f"func.func {head}({parameters}) -> ({results})\n{attributes} {{\n{body}\n"
            f"}} {self.builder.location}"
        )

    @property
    def _alias_notes(self) -> list[str]:
        return ["mlirjit.apart"] * (self.noalias and not self.calls.linked.functions)

    def _likely_version(self) -> _Writer | None:
        """None if it would be no quicker, or would not return the same types."""
        if (kinds := self.request.likely) is None:
            return None
        request = self.request._replace(kinds=kinds, may_overlap=False)
        arrays = [kind for kind in _leaves(tuple(kinds.values())) if isinstance(kind, ArrayKind)]
        has_shape = arrays != list(self.arrays.values()) or any(a.layout == "F" for a in arrays)
        if not has_shape and not (len(arrays) > 1 and SHARED in self.written):
            return None
        # These hold values of the other builder.
        self.calls.settled_loops.clear()
        version = _Writer(self.subject, request, self.options, self.calls, general=self)
        try:
            version._write_body()
        except CompileError:
            return None
        return version if version._outline() == self._outline() else None

    def _outline(self) -> Any:
        return self.template, [(ssa.type, notes) for ssa, notes in self.results]

    def _in_versions(self, version: _Writer) -> tuple[str, list[str]]:
        """The entry's body, and the two functions that it calls."""
        builder, names = self.builder.for_callee(""), ("version.likely", "version.general")
        emit_dispatch(
            builder,
            names,
            [ssa for ssa, _ in self.parameters],
            self.arrays,
            version.arrays,
            version.written,
            [ssa.type for ssa, _ in self.results],
        )
        return builder.text(), [
            writer._function(f"private @{name}", writer.body, writer._alias_notes)
            for name, writer in zip(names, (version, self), strict=True)
        ]

    def write(self) -> Translation:
        self._write_body()
        calls, template, version = self.calls, self.template, self._likely_version()
        body, versions = self._in_versions(version) if version else (self.body, [])
        entry = self.subject.name.strip("<>")
        entry += "_" * (entry in calls.declarations)
        is_flat = template in (["constant", None], ["result"]) or (
            template[2:] and template == ["tuple", *[["result"]] * len(self.results)]
        )
        notes = [] if is_flat else [f"mlirjit.returns = {quoted(json.dumps(template))}"]
        notes += self._alias_notes + ["mlirjit.kernel"] * self.builder.is_kernel
        parts = [
            self._function(f"@{quoted(entry)}", body, notes),
            *versions,
            *calls.functions.reached_from(body, *versions, *self.rules),
            *self.rules,
            *calls.declarations.values(),
        ]
        source, symbols = calls.linked.complete(
            Source("\n".join(parts).encode(), f"<{entry}>"), entry
        )
        outside = calls.captures
        return Translation(
            source,
            entry,
            symbols,
            calls.classes,
            outside.paths,
            outside.arrays,
            calls.unsafe_options,
            lambda: sample_of(self.builder, self.result),
        )


def _refusal(subject: Subject, problem: str, hint: str) -> CompileError:
    syntax = syntax_of(subject.origin)
    return CompileError(f"{syntax.name}() {problem}", *syntax.place(syntax.node), [f"hint: {hint}"])


def translate(subject: Subject, request: Request, options: Options) -> Translation:
    captures, facts = Captures(), Facts(request.fixable)
    while True:
        facts.start_walk()
        if facts.walk > _MOST_WALKS + len(captures.arrays):
            raise _refusal(subject, "has containers whose types never settle", "give each one type")
        passed = facts.details("passed")
        try:
            translation = _Writer(subject, request, options, Calls(captures, facts)).write()
            if not facts.is_stale:
                return translation
        except NewArray:
            continue
        except Restart:
            # Its guards would take a container that is now passed in for a constant.
            captures = captures if len(passed) == len(facts.details("passed")) else Captures()
        except CompileError as error:
            if not facts.is_stale:
                facts.learn(SUMS_ARE_ARRAYS)
            if not facts.is_stale:
                raise with_other_calls(error, subject.origin) from error.__cause__
        except RecursionError:
            if not subject.origin:
                raise
            hint = "give parts of its deepest expression names, or move inner blocks to helpers"
            raise _refusal(subject, "nests too deeply to compile", hint) from None
