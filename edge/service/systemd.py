"""The sd_notify protocol."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from edge.service.status import ServiceStatus
from edge.utils.text import escape_unprintable

MAX_STATUS_LENGTH = 500


def notify_systemd(*assignments: str) -> None:
    """Send `assignments`, such as "READY=1", to `$NOTIFY_SOCKET` without blocking. Do nothing if it is not set."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):  # the abstract socket namespace
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.setblocking(False)
        sender.sendto("\n".join(assignments).encode(), address)


def notify_status(status: ServiceStatus, stuck_names: Sequence[str]) -> None:
    """Update the line of `systemctl status`, and reset the watchdog timer unless `stuck_names` lists a thread."""
    online_count = sum(camera.state == "online" for camera in status.cameras)
    parts = [
        f"{online_count} of {len(status.cameras)} cameras online",
        *(f"{name}: stuck" for name in stuck_names),
        *status.problems,
    ]
    assignments = [f"STATUS={escape_unprintable('; '.join(parts))[:MAX_STATUS_LENGTH]}"]
    if not stuck_names:
        assignments.append("WATCHDOG=1")
    notify_systemd(*assignments)
