"""Offline verification of what Sigstore's services signed. Only keyless or anchored evidence imports this."""

import socket
import sys

if "urllib3" not in sys.modules:
    # sigstore imports urllib3, which on import binds a socket to try IPv6. Verification opens none.
    _has_ipv6, socket.has_ipv6 = socket.has_ipv6, False
    try:
        import urllib3.util.connection
    finally:
        socket.has_ipv6 = _has_ipv6
    urllib3.util.connection.HAS_IPV6 = _has_ipv6
