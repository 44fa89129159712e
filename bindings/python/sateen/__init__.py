"""One-sided communication for scattered data: distributed NumPy arrays, halos and collectives."""

from ._errors import BadArgument, Error, OutOfBounds, PeerFailed, TimedOut
from ._forest import Forest, Halo
from ._native import View
from ._team import Job, Team, init
from ._window import Window

__all__ = [
    "BadArgument",
    "Error",
    "Forest",
    "Halo",
    "Job",
    "OutOfBounds",
    "PeerFailed",
    "Team",
    "TimedOut",
    "View",
    "Window",
    "init",
]
