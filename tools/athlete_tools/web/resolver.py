"""Makes aiohttp connect to the very addresses that were checked."""

import socket
from dataclasses import dataclass

from aiohttp.abc import AbstractResolver, ResolveResult


@dataclass(frozen=True)
class PinnedResolver(AbstractResolver):
    """A DNS resolver that always answers with the given addresses."""

    addresses: list[str]

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self.addresses
        ]

    async def close(self) -> None:
        pass
