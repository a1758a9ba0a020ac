"""Members of enums. One that is a number is a Scalar that knows its enum; any other is static."""

from __future__ import annotations

import copy
import enum
from collections.abc import Sequence
from typing import Any

from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.values.numbers import Scalar


def as_member(value: Scalar, kind: type | None) -> Scalar:
    result = copy.copy(value)
    result.enum = kind
    return result


def enum_of(value: Any) -> Any:
    """The enum that a number is a member of, even if it is not known which member; or None."""
    return value.enum if isinstance(value, Scalar) and value.is_python else None


def member_or_same(value: Any) -> Any:
    """The member that a constant stands for, if it does."""
    if (kind := enum_of(value)) is not None and value.constant is not None:
        return kind(value.constant)
    return value


def member_for(kind: Any, arguments: Sequence[Any]) -> enum.Enum:
    """What calling an enum gives."""
    given = [x.constant if isinstance(x, Scalar) else x for x in arguments]
    if len(given) != 1 or not isinstance(given[0], int | float | str | enum.Enum):
        raise Refusal(
            f"{kind.__name__}() takes one value that is known while compiling",
            "choose the member with `if`, or keep the plain number",
        )
    try:
        return kind(*given)  # type: ignore[no-any-return]
    except ValueError as error:
        raise Refusal(str(error)) from None


def as_text(value: Any) -> Any:
    """As `str` shows it, if it is a member that `str` does not show as a number."""
    if type(value) is tuple:
        return tuple(map(as_text, value))
    member = member_or_same(value)
    if not isinstance(member, enum.Enum):
        return value
    is_number = isinstance(member, int | float) and str(member) == str(member.value)
    return value if is_number else str(member)
