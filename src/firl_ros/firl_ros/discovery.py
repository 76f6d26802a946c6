"""Which computers a graph's nodes talk to: this one, and the peers that the user names.

Only the standard library is used, since `ros2 launch` may run on another Python.
"""

import os
import re
import socket

from firl_geometry.errors import InputError

SUBNET = "subnet"  # in place of names: every computer that ROS finds
PEERS_HELP = f"other computers to talk to, as HOST,HOST or `{SUBNET}`; default: none"
# Variables that a launcher sets for its nodes.
LOOPBACK = "FIRL_LOOPBACK"  # not empty: listen on no other network interface
HINT = "FIRL_DISCOVERY_HINT"  # what to say of an input that nothing publishes


def parse_peers(text: str) -> tuple[str, ...]:
    """The names in the launcher's argument. Raises InputError for one that ROS cannot reach."""
    peers = tuple(re.findall(r"[^\s,;]+", text))
    if [peer.lower() for peer in peers] == [SUBNET]:
        return (SUBNET,)
    if peers and _is_humble():
        raise InputError(f"peers: Humble cannot name single computers; give `{SUBNET}`")
    for peer in peers:
        if peer.lower() == SUBNET or not re.fullmatch(r"[\w.-]+", peer, re.ASCII):
            raise InputError(f"peers: give bare names or IPv4 addresses, or `{SUBNET}` alone")
        try:
            socket.gethostbyname(peer)
        except (OSError, UnicodeError):
            raise InputError(f"peers: no computer is known as '{peer}'") from None
    return peers


def discovery_environment(peers: tuple[str, ...] = ()) -> dict[str, str]:
    """ROS's variables for these peers. They replace the shell's, which ROS sets to the subnet."""
    if peers == (SUBNET,):
        return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "", LOOPBACK: ""}
    return {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": ";".join(peers),
        "ROS_DISCOVERY_SERVER": "",
        "ROS_LOCALHOST_ONLY": "1" if _is_humble() else "",
        LOOPBACK: "" if peers or _is_humble() else "1",
    }


def discovery_hint() -> str:
    """What to try when a program and FiRL's nodes do not hear each other."""
    if _is_humble():
        return f"{humble_note()}; for another computer, start FiRL with --peers or peers:={SUBNET}"
    return "for another computer, start FiRL with --peers HOST or peers:=HOST"


def humble_note() -> str:
    """Empty on later distributions, where the programs of one computer always find each other."""
    note = "on Humble, run `export ROS_LOCALHOST_ONLY=1` in every other terminal on this computer"
    return note if _is_humble() else ""


def _is_humble() -> bool:
    return os.environ.get("ROS_DISTRO") == "humble"
