import io
import os
import termios
from types import SimpleNamespace

import pytest

from hypersim.deploy import terminal
from hypersim.deploy.terminal import KeyWatch, Terminal
from hypersim.errors import HyperSimError
from hypersim.evaluation.protocol import SafetyStop, Stopped


@pytest.fixture
def keyboard(monkeypatch):
    ours, theirs = os.openpty()
    with os.fdopen(ours, "wb", buffering=0) as keys, os.fdopen(theirs) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        yield keys


@pytest.mark.parametrize("key", [b" ", b"x", b"\x03", b"\x1a", b"\x13", b"\x1b"])
def test_any_key_is_heard_without_enter_and_the_terminal_is_left_as_it_was(keyboard, key):
    console, before = Terminal(), termios.tcgetattr(keyboard)
    with console.listening():
        assert console.key(0) is None
        keyboard.write(key)
        assert console.key(10) == key.decode()
    assert termios.tcgetattr(keyboard) == before


def test_what_was_typed_before_a_question_does_not_answer_it(keyboard, monkeypatch):
    console = Terminal()
    monkeypatch.setattr(terminal, "print", lambda *_, **__: keyboard.write(b"quit\n"), raising=False)
    with console.listening():
        keyboard.write(b"go\n")
        terminal.select.select([terminal.sys.stdin], [], [], 10)
        assert console.ask("Type go: ") == "quit"


def test_a_lost_terminal_stops_the_arm(keyboard):
    console = Terminal()
    with console.listening(), pytest.raises(SafetyStop, match="terminal was closed"):
        keyboard.close()
        KeyWatch(console, 10).check()


def test_without_a_terminal_there_is_no_stop_key_and_so_no_trial(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("go\n"))
    with pytest.raises(HyperSimError, match="need a terminal"):
        Terminal()


@pytest.mark.parametrize(("key", "kind"), [("\n", Stopped), ("\n ", SafetyStop), ("\x03", SafetyStop)])
def test_only_enter_is_not_a_safety_stop(key, kind):
    with pytest.raises(Stopped) as raised:
        KeyWatch(SimpleNamespace(key=lambda seconds: key), 10).check()
    assert raised.type is kind


def test_the_rate_is_kept_and_lost_time_is_not_made_up(monkeypatch):
    clock, sent = SimpleNamespace(now=100.0), []
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: clock.now))
    watch = KeyWatch(SimpleNamespace(key=lambda seconds: setattr(clock, "now", clock.now + seconds)), 10)
    for thinking in (0, 0.03, 0.03, 0.03, 2, 0, 0):
        clock.now += thinking
        sent.append(clock.now - 100)
        watch.wait()
    assert sent == pytest.approx([0, 0.13, 0.23, 0.33, 2.4, 2.5, 2.6])
