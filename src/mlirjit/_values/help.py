"""What `help` and `inspect.signature` say of Functions, Modules and executables."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._values.signature import FunctionSpec, ValueSpec

if TYPE_CHECKING:
    from inspect import Signature
    from typing import Any, TypeVar

    Class = TypeVar("Class", bound=type)


class _InstanceDoc:
    def __init__(self, general: str, describe: Callable[[Any], str]) -> None:
        self._general, self._describe = general, describe

    def __get__(self, instance: object, owner: type) -> str:
        if instance is None:
            return self._general
        general = self._general.replace("\n    ", "\n").strip()
        return f"{self._describe(instance)}\n\n{general}"


def documented_by(describe: Callable[[Any], str]) -> Callable[[Class], Class]:
    """Gives each instance of a class a docstring that starts with what `describe` says of it."""

    def decorate(kind: Class) -> Class:
        kind.__doc__ = _InstanceDoc(kind.__doc__ or "", describe)  # type: ignore[assignment]
        return kind

    return decorate


def describe_program(subject: str, signatures: Mapping[str, str]) -> str:
    rows = [f"  {name}: {text}" for name, text in signatures.items()]
    return "\n".join([f"Compiled from {subject}. Its functions:", *(rows or ["  none"])])


class _Type(str):
    """An annotation that shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _parameters(spec: FunctionSpec) -> dict[str, ValueSpec]:
    return dict(zip(spec.names, spec.given_arguments, strict=True))


def python_signature(spec: FunctionSpec) -> Signature:
    from inspect import Parameter, Signature

    results = ", ".join(result.text for result in spec.results)
    kinds = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
    parameters = [
        Parameter(name, kinds[argument.is_keyword], annotation=_Type(argument.text))
        for name, argument in _parameters(spec).items()
    ]
    if spec.takes_out:
        parameters.append(Parameter("out", Parameter.KEYWORD_ONLY, default=None))
    return Signature(
        parameters,
        return_annotation=_Type(f"({results})" if spec.results[1:] else results) or None,
    )


_KINDS = {
    "pointer": "an address, an array or a string",
    "sparse": "a scipy.sparse matrix or a dense array",
    "struct": "a tuple",
    "function": "a Function or any callable",
}


def _expected(argument: ValueSpec) -> str:
    if argument.kind in _KINDS:
        return _KINDS[argument.kind]
    if not argument.is_array:
        is_bool = argument.element.dtype == "bool"
        return "a bool" if is_bool else "an int" if argument.element.bounds else "a number"
    shape = "any shape"
    if argument.shape is not None:
        sizes = ["?" if size is None else str(size) for size in argument.shape]
        shape = f"shape ({', '.join(sizes)}{',' * (len(sizes) == 1)})"
    is_memref = argument.kind == "memref"
    noun = "a C-contiguous array" if is_memref and argument.is_dense else "an array"
    use = "may be written" if is_memref and argument.written else "is only read"
    return f"{noun} of {argument.element.dtype} with {shape}, which {use}"


def describe_function(spec: FunctionSpec) -> str:
    call = f"{spec.name}{'[grid, block]' * spec.is_kernel}{python_signature(spec)}"
    if spec.obstacle:
        return f"{call}\n\nIt cannot be called: {spec.obstacle}."
    rows = [f"  {name}: {_expected(argument)}" for name, argument in _parameters(spec).items()]
    return "\n".join([call, "", f"A compiled function{', which takes:' if rows else '.'}", *rows])
