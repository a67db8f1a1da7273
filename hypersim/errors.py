"""The errors that users see. The command line prints their message without a traceback."""

import difflib
from collections.abc import Iterable

MOST_NAMES = 40
"""An error lists all the valid names up to this many. Of more, it lists the `NEAREST_NAMES` most like the wrong one."""
NEAREST_NAMES = 8


class HyperSimError(Exception):
    """A failure that the user can act on; the message says what is wrong and where."""


class InputError(HyperSimError, ValueError):
    """A file or setting that cannot be used. It is a `ValueError`, so validators may raise it."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    choices = sorted(valid)
    nearest = difflib.get_close_matches(name, choices, n=1) or difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    if len(choices) > MOST_NAMES:
        listed = ", ".join(difflib.get_close_matches(name, choices, n=NEAREST_NAMES, cutoff=0))
        return InputError(f"unknown {kind} {name!r}.{hint} The nearest of {len(choices)} valid names: {listed}")
    return InputError(f"unknown {kind} {name!r}.{hint} Valid names: {', '.join(choices) or 'none'}")
