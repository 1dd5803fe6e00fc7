"""One progress line on stderr for the outermost piece of long work."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0
_showing = threading.Lock()


class Task:
    def __init__(self, title: str, total: int, unit: str, visible: bool) -> None:
        self.title, self.total, self.unit = title, total, unit
        self.done = 0
        self.note = ""
        self._visible = visible
        self._in_place = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._started = time.monotonic()
        self._due = self._started + (_QUIET_SECONDS if self._in_place else 5 * _QUIET_SECONDS)
        self._width = 0

    def line(self) -> str:
        rate = self.done / max(time.monotonic() - self._started, 1e-9)
        left = round((self.total - self.done) / rate) if rate else 0
        return (
            f"{self.title}: {self.done:,}/{self.total:,} {self.unit}, {rate:,.1f}/s, "
            f"{left // 3600}:{left // 60 % 60:02}:{left % 60:02} left"
            + (f", {self.note}" if self.note else "")
        )

    def advance(self, count: int = 1) -> None:
        self.done += count
        if not self._visible or time.monotonic() < self._due:
            return
        line = self.line()
        if self._in_place:
            self._width = max(self._width, len(line))
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)
        self._due = time.monotonic() + (0.2 if self._in_place else 10)

    def erase(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)


@contextmanager
def task(title: str, total: int, unit: str = "traces") -> Iterator[Task]:
    outermost = _showing.acquire(blocking=False)
    current = Task(title, total, unit, outermost)
    try:
        yield current
    finally:
        current.erase()
        if outermost:
            _showing.release()


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
