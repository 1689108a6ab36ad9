"""The network addresses at which students can reach this computer."""

import ipaddress
import re
import socket

import psutil

#: Interfaces of containers, virtual machines and tunnels, which a classroom's network does not reach.
_VIRTUAL_NAME_PATTERN = "(?i)docker|br-|bridge|veth|virbr|vmnet|vmware|vbox|virtualbox|u?tun|tap|wg|tailscale"


def list_local_addresses() -> list[str]:
    """Return this computer's IPv4 addresses, with virtual and link-local ones last, or else loopback."""
    active_interfaces = {interface for interface, stats in psutil.net_if_stats().items() if stats.isup}
    ranked_addresses = [
        (
            bool(re.match(_VIRTUAL_NAME_PATTERN, interface)),
            ipaddress.ip_address(address).is_link_local,
            address,
        )
        for interface, address_records in psutil.net_if_addrs().items()
        for family, address, *_ in address_records
        if interface in active_interfaces and family == socket.AF_INET and not address.startswith("127.")
    ]
    return [address for *_, address in sorted(ranked_addresses)] or ["127.0.0.1"]


def build_join_url(address: str, port: int, access_code: str) -> str:
    """Return the URL of the sign-in page with ``access_code`` filled in."""
    return f"http://{address}:{port}/join?code={access_code}"
