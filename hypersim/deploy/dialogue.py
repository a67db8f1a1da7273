"""The questions that an operator is asked while the arm stands still."""

from collections.abc import Sequence

from hypersim.deploy.terminal import Console


class Quit(Exception):
    """The operator wants to carry on another time."""


def confirm(console: Console, warning: str) -> None:
    """Returns once the operator has typed `go`."""
    console.say(warning)
    while _answer(console, "Type go, or quit: ") != "go":
        pass


def choose(console: Console, question: str, choices: Sequence[str]) -> str:
    """The choice that the operator types, of which any unambiguous start will do."""
    while True:
        answer = _answer(console, f"{question} [{'/'.join(choices)}] ")
        matches = [choice for choice in choices if answer and choice.startswith(answer)]
        if len(matches) == 1:
            return matches[0]


def _answer(console: Console, question: str) -> str:
    try:
        answer = console.ask(question).strip().lower()
    except (EOFError, KeyboardInterrupt) as error:
        raise Quit from error
    if answer in ("q", "quit"):
        raise Quit
    return answer
