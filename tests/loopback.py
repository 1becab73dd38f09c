"""A guard that refuses every address but this machine's own loopback."""

import ipaddress
import sys

refused = []


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", None)


def _audit(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not _is_loopback(host):
        refused.append(host)
        raise PermissionError(f"The tests may not contact {host}.")


sys.addaudithook(_audit)
