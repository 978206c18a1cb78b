"""HTTP clients that honour the usual proxy variables."""

import ipaddress
import urllib.request
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from athlete.settings.secrets import redact

if TYPE_CHECKING:
    import aiohttp


def is_loopback(url: str) -> bool:
    """Whether a URL names this machine."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment sets for a URL, if any. This machine is always reached directly."""
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(url) or urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def client_for(url: str, *, patience: float, proxy: str = "") -> "aiohttp.ClientSession":
    """A client for one server, which may stay silent for `patience` seconds."""
    import aiohttp

    timeout = aiohttp.ClientTimeout(connect=30, sock_connect=15, sock_read=patience)
    via = proxy or proxy_for(url)
    connector = None
    if via and via.startswith("socks"):
        from aiohttp_socks import ProxyConnector

        connector = ProxyConnector.from_url(via.replace("socks5h:", "socks5:"), rdns=True, limit=0)
    return aiohttp.ClientSession(
        connector=connector or aiohttp.TCPConnector(limit=0),
        proxy=None if connector else via,
        timeout=timeout,
        requote_redirect_url=False,  # a signed address holds only as it is spelled
    )


def failures() -> tuple[type[Exception], ...]:
    """Return the errors that a request raises when the network or a proxy fails.

    It is a function so that `except failures()` imports them only when something was raised.
    """
    import aiohttp
    from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

    return aiohttp.ClientError, OSError, EOFError, ProxyError, ProxyConnectionError, ProxyTimeoutError


def cause_of(error: Exception) -> str:
    """Return a few words on why a request failed, with keys hidden."""
    return redact(getattr(error, "strerror", None) or str(error) or type(error).__name__)
