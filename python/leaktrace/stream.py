"""A/B streaming: package a film once, issue its viewers, and trace recordings with `trace`."""

from .workflow.stream.issuing import Issued, Issuer, issue
from .workflow.stream.packaging import Package, package
from .workflow.stream.registering import Stream, register
from .workflow.stream.tokens import TokenKeys
from .workflow.stream.viewer_lists import read_viewers

__all__ = [
    "Issued",
    "Issuer",
    "Package",
    "Stream",
    "TokenKeys",
    "issue",
    "package",
    "read_viewers",
    "register",
]
