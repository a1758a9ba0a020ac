"""Lets IPython's `%autoreload` update jitted functions in place, as it does plain ones."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Any

from mlirjit._base.transforms import WithRule


def _applies(old: Any, new: Any) -> bool:
    if isinstance(old, WithRule):
        return isinstance(new, WithRule)
    has_function = [isinstance(x, FunctionType) or hasattr(type(x), "_adopt") for x in (old, new)]
    return all(has_function) and not type(old) is type(new) is FunctionType


def register() -> None:
    """A reload makes each jitted function anew before it updates the old ones: that is in time."""
    module: Any = sys.modules.get("IPython.extensions.autoreload") or sys.modules.get("autoreload")
    rules = getattr(module, "UPDATE_RULES", None)
    if rules is None or any(rule[0] is _applies for rule in rules):
        return

    def update(old: Any, new: Any) -> None:
        if isinstance(old, WithRule):
            vars(old).update(vars(new))
        elif isinstance(old, FunctionType):
            module.update_function(old, new.py_func)
        elif isinstance(new, FunctionType):
            old._adopt(new, old._options)
        else:
            old._adopt(new.py_func, new._options)

    rules.append((_applies, update))
