"""Which addresses a session may reach. The web tools and the browser both ask here."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Callable, Collection
from dataclasses import dataclass

from athlete.errors import ToolError

PROXY_RANGE = ipaddress.ip_network("198.18.0.0/15")  # proxies hand these out for public names
# Names that no public server has: one label, a local zone, or a number in disguise.
LOCAL_NAME = re.compile(r"^[^.]*$|\.(localhost|local|internal|lan|home\.arpa|\d+|0x[0-9a-f]*)$")
NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """Whether an IP address lies on the internet. One that carries an IPv4 address is judged by that."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else ip.ipv4_mapped or ip.sixtofour
        if not carried:
            return ip.is_global and not (ip.is_multicast or ip.is_reserved or ip.is_site_local)
        ip = carried
    return ip in PROXY_RANGE or (ip.is_global and not ip.is_multicast)


@dataclass(frozen=True)
class Reach:
    """The addresses that one session may connect to: public ones, listed hosts, and its own servers."""

    allowed_hosts: Collection[str] = ()
    """Names or addresses, each with or without a port."""
    serves: Callable[[int], bool] = lambda port: False
    """Whether one of the session's own servers listens on a port."""

    def permits(self, host: str, port: int, address: str) -> bool:
        """Whether a connection to `address`, which `host` resolved to, may be made."""
        host = host.lower().strip("[]").rstrip(".")
        spellings = {host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}"}
        if any(each.lower() in spellings for each in self.allowed_hosts) or is_public(address):
            return True
        return ipaddress.ip_address(address).is_loopback and self.serves(port)

    async def resolve(self, host: str, port: int, *, proxied: bool) -> list[str]:
        """Return a host's addresses. Raises ToolError unless all are permitted.

        Connect to these very ones: a second look-up can answer otherwise.
        """
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if proxied and (not LOCAL_NAME.search(host.rstrip(".")) or self.permits(host, port, "0.0.0.0")):
                return []  # only the proxy may know a public name
            raise ToolError(f"The name {host} was not found. Check the URL.") from None
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        # In a thread, since `serves` reads the table of processes.
        if not await asyncio.to_thread(lambda: all(self.permits(host, port, address) for address in addresses)):
            raise ToolError(f"{host} is a private address. The user can allow it in ATHLETE_ALLOW_HOSTS.")
        return addresses
