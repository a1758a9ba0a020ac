"""What one walk of a program learns for the next.

A walk starts from the simplest guess, as that a list never changes. If it then finds the guess
wrong, it is thrown away, and the next one knows better. Facts are only added, so this ends.
"""

from __future__ import annotations

import enum
from collections.abc import Hashable
from typing import Any, NoReturn

from mlirjit._frontend.ir.refusal import Refusal

# Arrays are put in containers, or taken from them.
SHARES_ARRAYS = "shares arrays"
# A sum of rows is put to a use that its start, a number, cannot serve. With no rows it then raises.
SUMS_ARE_ARRAYS = ("sums are arrays",)
# What starts a fact that changes the parts of a value.
_ON_FORMS = ("has identity", "assigns", *SUMS_ARE_ARRAYS)


class Restart(Exception):
    """The walk cannot go on with what it has assumed."""


class Fixed(enum.IntFlag):
    """What more the dispatcher can specialise on, at the cost of more versions."""

    # The sizes of small arrays.
    SIZES = 1
    # The keys of dicts, and the lengths of lists.
    CONTAINERS = 2


class NeedsSpecialization(Exception):
    """The program should be compiled for arguments with more about them `Fixed`."""


class Facts:
    def __init__(self, fixable: int = 0) -> None:
        self._fixable = fixable
        # How many loops have been walked.
        self.loops = 0
        self._known: set[Hashable] = set()
        self._denied: set[Hashable] = set()
        # By the site that makes a container: the type of what it holds.
        self.slots: dict[Hashable, Any] = {}
        # The slots that this walk has asked for.
        self.made: list[Any] = []
        # By their syntax: nested functions that close over nothing, and so outlast a walk.
        self.functions: dict[Any, Any] = {}
        self._has_learnt = False
        self.walk = 0
        self.is_stale = False

    def start_walk(self) -> None:
        self.walk += 1
        self.is_stale = False
        self._denied.clear()
        self.made.clear()
        # What they hold may now have another form.
        if self._has_learnt:
            self.slots.clear()
        self._has_learnt = False

    def knows(self, fact: Any) -> bool:
        """If the answer is no, learning the fact later makes this walk stale."""
        if fact not in self._known:
            self._denied.add(fact)
        return fact in self._known

    def want(self, fixed: Fixed) -> None:
        """Abandons the compilation if the dispatcher can still specialise on this."""
        if fixed & self._fixable:
            raise NeedsSpecialization(fixed)

    def details(self, *start: Hashable) -> list[Any]:
        """The last item of each fact that starts so. Only `demand` may add another."""
        return [x[-1] for x in self._known if isinstance(x, tuple) and x[:-1] == start]

    def learn(self, *facts: Any) -> None:
        self._known.update(facts)
        if corrected := self._denied.intersection(facts):
            self.is_stale = True
            self._has_learnt |= any(x[0] in _ON_FORMS and x in corrected for x in facts)

    def demand(self, *facts: Hashable) -> NoReturn:
        """Records the facts and restarts the walk. It refuses if that could change nothing."""
        if self._known.issuperset(facts) and not self.is_stale:
            raise Refusal(
                "this would change a container or an object that compiled code holds as constants",
                "make a copy of it first, as with list() or dict()",
            )
        self._known.update(facts)
        self._has_learnt = True
        raise Restart
