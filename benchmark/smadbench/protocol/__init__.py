"""Typed YAML protocols. docs/protocols.md lists their keys."""

from smadbench.protocol.load import LoadedProtocol, load_protocol, shipped_protocols
from smadbench.protocol.model import Align, DetectorEntry, Protocol, Range, Step, Tuning

__all__ = [
    "Align",
    "DetectorEntry",
    "LoadedProtocol",
    "Protocol",
    "Range",
    "Step",
    "Tuning",
    "load_protocol",
    "shipped_protocols",
]
