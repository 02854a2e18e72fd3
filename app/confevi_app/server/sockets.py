"""Taking a port. This imports nothing heavy, so a busy port is reported at once."""

import errno
import socket

from confevi_core.errors import ConfeviError

LOOPBACK = "127.0.0.1"


def bind(port: int) -> socket.socket:
    """A listening socket that only this machine can reach. Port 0 takes any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        busy = getattr(error, "errno", None) == errno.EADDRINUSE
        reason = "another program is using it" if busy else str(error)
        raise ConfeviError(f"Cannot use port {port}: {reason}. Choose another, or give none for a free one.") from error
    listener.setblocking(False)
    return listener
