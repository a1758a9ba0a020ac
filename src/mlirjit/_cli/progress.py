"""A line on a terminal that says what is going on. Pipes and files get none of it."""

from __future__ import annotations

import sys
import threading
import time

from mlirjit._base.display import is_terminal

_PATIENCE_SECONDS, _TICK_SECONDS = 0.3, 0.1
_ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, activity: str, *, is_wanted: bool = True, ticks: bool = True) -> None:
        """Without `ticks` it draws only when told something, and so disturbs no timing."""
        self._activity = activity
        self._is_on = is_wanted and is_terminal(sys.stderr)
        self._start = time.monotonic()
        self._next_drawing = self._start + _PATIENCE_SECONDS
        self._has_drawn = False
        self._done = threading.Event()
        self._ticker = threading.Thread(target=self._tick) if ticks and self._is_on else None

    def __enter__(self) -> Progress:
        if self._ticker:
            self._ticker.start()
        return self

    def __exit__(self, *problem: object) -> None:
        self._done.set()
        if self._ticker:
            self._ticker.join()
        if self._has_drawn:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)

    def say(self, activity: str) -> None:
        self._activity = activity
        self._draw()

    def _tick(self) -> None:
        while not self._done.wait(_TICK_SECONDS):
            self._draw()

    def _draw(self) -> None:
        if self._is_on and (now := time.monotonic()) >= self._next_drawing:
            self._next_drawing, self._has_drawn = now + _TICK_SECONDS / 2, True
            line = f"{_ERASE_LINE}{self._activity}: {now - self._start:.1f} s"
            print(line, end="", file=sys.stderr, flush=True)
