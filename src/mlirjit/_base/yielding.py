"""A compiled generator that Python consumes.

Its code cannot be suspended, so it runs on a thread of its own, which waits at each `yield`. Only
one of the two threads runs at a time.
"""

from __future__ import annotations

import functools
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_own = threading.local()


def hand_over(item: Any) -> None:
    """Compiled code calls this, and it returns when the next item is wanted."""
    _own.answers.put(("item", item))
    if not _own.requests.get():
        raise GeneratorExit


def _items_of(run: Callable[[], object]) -> Iterator[Any]:
    requests, answers = queue.SimpleQueue[bool](), queue.SimpleQueue[tuple[str, Any]]()

    def produce() -> None:
        _own.requests, _own.answers = requests, answers
        try:
            run()
        except BaseException as error:
            answers.put(("error", error))
        else:
            answers.put(("end", None))

    (thread := threading.Thread(target=produce, daemon=True)).start()
    try:
        while (answer := answers.get())[0] == "item":
            yield answer[1]
            requests.put(True)
    except GeneratorExit:
        requests.put(False)
        # The containers that it was given get their changes as it ends.
        if not sys.is_finalizing():
            thread.join()
        raise
    finally:
        requests.put(False)
    if answer[0] == "error":
        raise answer[1]


def as_generator_function(jitted: Any) -> Any:
    """Compiled code that calls the result finds `jitted` in it."""

    @functools.wraps(jitted.py_func)
    def generate(*arguments: Any, **keywords: Any) -> Iterator[Any]:
        return _items_of(functools.partial(jitted, *arguments, **keywords))

    vars(generate).update(py_func=jitted.py_func, _jitted=jitted)
    return generate
