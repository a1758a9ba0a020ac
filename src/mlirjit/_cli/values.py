"""Arguments from the command line, and results to a terminal or a file."""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Sequence
from typing import Any

from mlirjit._values.signature import FunctionSpec, ValueSpec


class UsageError(Exception):
    pass


def read_arguments(words: Sequence[str], spec: FunctionSpec) -> list[Any]:
    given: list[Any] = []
    named: dict[str, Any] = {}
    for word in words:
        name, equals, rest = word.partition("=")
        is_named = bool(equals) and name in spec.keywords
        word = rest if is_named else word
        is_file = word.lower().endswith((".npy", ".npz"))
        values = _read_file(word, spec, len(given), named) if is_file else [word]
        if is_named and values:
            named[name] = values.pop(0)
        given += values
    if spec.keyword_count:
        try:
            given = spec.bind(given, named)[0]
        except TypeError as error:
            hint = "hint: pass a keyword as NAME=VALUE, or under its name in an .npz file"
            raise UsageError(f"{error}\n{hint}") from None
    if len(given) != len(spec.arguments):
        raise spec.wrong_count(len(given))
    return [
        _parse(value, parameter) if isinstance(value, str) else _adapt(value, parameter)
        for value, parameter in zip(given, spec.arguments, strict=True)
    ]


def _read_file(path: str, spec: FunctionSpec, first: int, named: dict[str, Any]) -> list[Any]:
    """Arrays for keyword-only parameters go to `named`, and the rest are returned in order."""
    import tokenize
    import zipfile

    import numpy as np

    try:
        with open(path, "rb") as file:
            content = np.load(file)
            if isinstance(content, np.ndarray):
                return [content]
            own = [parameter.name.lstrip("%") for parameter in spec.arguments]
            names = _argument_order(content.files, own)
            named |= {name: content[name] for name in names if name in spec.keywords}
            names = [name for name in names if name not in spec.keywords]
            for name, parameter in zip(names, own[first:], strict=False):
                if name in own and name != parameter:
                    raise UsageError(f"{path}: its array {name!r} would be passed as %{parameter}")
            return [content[name] for name in names]
    except (ValueError, EOFError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile):
        raise UsageError(f"{path} is not a whole .npy or .npz file of numbers") from None
    except MemoryError as error:
        raise UsageError(f"{path}: {error}") from None


def _argument_order(names: list[str], own: list[str]) -> list[str]:
    """By the parameters' names, or else by number if all are named in0 or arr_0, or as stored."""
    # So that one file can hold both a model's inputs and its expected outputs.
    inputs = [name for name in names if name in own or not re.fullmatch(r"out\d+", name)] or names
    if set(inputs) <= set(own):
        return sorted(inputs, key=own.index)
    numbered = [re.fullmatch(r"(?:in|arg|arr_)(\d+)", name) for name in inputs]
    if all(numbered):
        return [match[0] for match in sorted(filter(None, numbered), key=lambda m: int(m[1]))]
    return inputs


def _adapt(array: Any, parameter: ValueSpec) -> Any:
    """A file's layout and byte order mean nothing to the user, and it cannot name a bfloat16."""
    import numpy as np

    if array.dtype.kind == "V" and array.itemsize == parameter.element.itemsize:
        is_extension = parameter.is_supported and parameter.element.numpy_dtype().num >= 256
        array = array.view(parameter.element.numpy_dtype()) if is_extension else array
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _parse_number(word: str) -> Any:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    for parse in (int, lambda text: int(text, 0), float, complex):
        with contextlib.suppress(ValueError):
            return parse(word)
    raise ValueError


def _parse_list(word: str) -> Any:
    """As JSON, which has spellings of its own for these two."""
    return json.loads(re.sub(r"\binf\b", "Infinity", re.sub(r"\bnan\b", "NaN", word)))


def _parse(word: str, parameter: ValueSpec) -> Any:
    try:
        value = _parse_list(word) if word.startswith("[") else _parse_number(word)
    except ValueError:
        raise UsageError(
            f"{parameter.label}: expected a number, a list, or a .npy or .npz file, got {word!r}"
        ) from None
    if parameter.kind not in ("memref", "tensor", "sparse") or not parameter.is_supported:
        return value

    import numpy as np

    element = ValueSpec({"text": parameter.text, "kind": "scalar"}, parameter.label)
    element.element = parameter.element
    numbers = np.array(value, dtype=object)
    checked = [element.convert(number) for number in numbers.flat]
    if parameter.element.bounds:
        wrapped = np.array([number % (1 << 64) for number in checked], np.uint64)
        return wrapped.astype(parameter.element.numpy_dtype()).reshape(numbers.shape)
    return np.array(checked, parameter.element.numpy_dtype()).reshape(numbers.shape)


def print_values(values: Sequence[Any]) -> None:
    for value in values:
        if isinstance(value, bool | int | float | complex | tuple):
            print(value)
            continue
        import numpy as np

        # A pipe gets every element.
        threshold = 1000 if sys.stdout.isatty() else sys.maxsize
        print(np.array2string(value, threshold=threshold, floatmode="unique"))


def save_values(values: Sequence[Any], path: str) -> None:
    import numpy as np

    if path.endswith(".npz"):
        np.savez(path, **{f"out{i}": value for i, value in enumerate(values)})
    elif path.endswith(".npy") and len(values) == 1:
        np.save(path, values[0])
    else:
        wanted = ".npy or .npz" if len(values) == 1 else ".npz"
        raise UsageError(f"cannot save {len(values)} results to {path}: use a {wanted} file")
