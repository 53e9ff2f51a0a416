"""The ways in which a platform can fail a bot that is up and connected."""

from enum import StrEnum


class Outage(StrEnum):
    CUT = "cut"
    """Its connections are cut, and so is each new one."""
    BAD_GATEWAY = "502"
    """Each call is answered with 502, and so is a poll that was waiting."""
    SILENCE = "silence"
    """Its connections stay open and never carry another byte, even after the outage."""
    RECONNECT = "reconnect"
    """Discord's gateway asks it to reconnect. Calls work as usual."""
