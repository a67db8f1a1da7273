"""pybullet, imported without the banner that it writes to standard error."""

import os
from types import ModuleType


def _import_quietly() -> ModuleType:
    saved, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        import pybullet
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(sink)
    return pybullet


bullet = _import_quietly()
