"""The operator's terminal: questions while the arm is still, and single keys while it moves."""

import copy
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Protocol

from hypersim.errors import HyperSimError
from hypersim.evaluation.protocol import SafetyStop, Stopped


class Console(Protocol):
    """How the trial runner and its operator talk."""

    def say(self, text: str) -> None: ...

    def ask(self, question: str) -> str:
        """A line typed after the question appeared."""
        ...

    def listening(self) -> AbstractContextManager[None]:
        """While it is open, `key` hears each key as it is pressed, Ctrl-C included."""
        ...

    def key(self, seconds: float) -> str | None:
        """Waits so long for a key. It is empty if the terminal is gone."""
        ...


class Terminal:
    """A POSIX terminal on standard input."""

    def __init__(self) -> None:
        if not sys.stdin.isatty():
            raise HyperSimError("trials on a robot need a terminal, whose keys stop the arm. Over ssh, use `ssh -t`.")
        self._input = sys.stdin.fileno()
        self._usual = termios.tcgetattr(self._input)
        self._listening = False

    def say(self, text: str) -> None:
        with suppress(OSError):  # A lost terminal must not keep a trial from being recorded.
            print(text, flush=True)

    def ask(self, question: str) -> str:
        try:
            termios.tcsetattr(self._input, termios.TCSAFLUSH, self._usual)
            print(question, end="", flush=True)
            while (line := self.key(0.1)) is None:  # A blocking read can miss a Ctrl-C that comes just before it.
                pass
            if not line:
                raise EOFError
            return line.rstrip("\n")
        except (OSError, termios.error) as error:
            raise EOFError from error
        finally:
            self._restore()

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._listening = True
        self._restore()
        try:
            yield
        finally:
            self._listening = False
            self._restore()

    def key(self, seconds: float) -> str | None:
        if not select.select([self._input], [], [], seconds)[0]:
            return None
        with suppress(OSError):
            return os.read(self._input, 1024).decode(errors="replace")
        return ""

    def _restore(self) -> None:
        """Gives the terminal its usual mode, or while listening one in which every key arrives at once as itself."""
        mode = copy.deepcopy(self._usual)
        if self._listening:
            mode[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO | termios.ISIG | termios.IEXTEN)
            mode[tty.IFLAG] &= ~termios.IXON
            mode[tty.CC][termios.VMIN] = 1
            mode[tty.CC][termios.VTIME] = 0
        with suppress(termios.error):
            termios.tcsetattr(self._input, termios.TCSANOW, mode)


class KeyWatch:
    """An `Attendant` that paces commands by the clock. Every key stops the arm; only Enter is not a safety stop."""

    def __init__(self, console: Console, rate: int) -> None:
        self._console = console
        self._period = 1 / rate
        self._due = 0.0

    def check(self) -> None:
        self._listen(0)

    def wait(self) -> None:
        """Keeps to the rate, though time lost to a slow policy is never made up by hurrying."""
        now = time.monotonic()
        is_on_time = now < self._due + self._period / 2
        self._due = (self._due if is_on_time else now) + self._period
        self._listen(min(self._due - now, self._period))

    def _listen(self, seconds: float) -> None:
        key = self._console.key(seconds)
        if key is not None:
            if key and not key.strip("\r\n"):
                raise Stopped("the operator ended the trial")
            raise SafetyStop("the operator pressed a key" if key else "the terminal was closed")
