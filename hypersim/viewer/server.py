"""viser's server, made private: it listens on loopback, answers only its own page, and shares nothing."""

import contextlib
import functools
import io
import re
from collections.abc import Iterator

import viser
import websockets.asyncio.server

HOST = "127.0.0.1"
_LOCAL_PAGE = re.compile(r"http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""Any port is allowed, so that the viewer can be reached through an SSH tunnel."""


class PrivateServer(viser.ViserServer):
    """A viser server on `port` or, if that is taken, on the next free one."""

    def __init__(self, port: int) -> None:
        with _only_local_pages(), contextlib.redirect_stdout(io.StringIO()):
            super().__init__(HOST, port, verbose=False)
        self.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> None:
        """Opens no tunnel. Hiding viser's share button does not stop a client from asking for one."""


@contextlib.contextmanager
def _only_local_pages() -> Iterator[None]:
    """Makes a viser server that starts meanwhile check who connects, for which viser has no option.

    A browser lets any site open a websocket to loopback. Such a site could read the scan, and write to the study.
    """
    module = websockets.asyncio.server
    serve = module.serve
    module.serve = functools.partial(serve, origins=[_LOCAL_PAGE])  # type: ignore[assignment, misc]
    try:
        yield
    finally:
        module.serve = serve  # type: ignore[misc]
