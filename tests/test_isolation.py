import socket

import pytest

from tests.isolation import is_available


@pytest.mark.isolated
@pytest.mark.skipif(not is_available(), reason="this system allows no network namespace")
def test_an_isolated_test_has_loopback_and_no_other_interface():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
