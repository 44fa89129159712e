"""The exceptions."""


class Error(RuntimeError):
    """Any failure in Sateen. `peer` is the rank whose death caused it, if one did."""

    peer: int | None = None


class BadArgument(Error, ValueError):
    """An argument was refused, here or on another rank, or ranks disagree on a call."""


class OutOfBounds(Error, IndexError):
    """There is no such rank or place."""


class TimedOut(Error, TimeoutError):
    """A wait passed its timeout."""


class PeerFailed(Error):
    """Another rank is dead or unreachable."""


_BY_KIND: dict[str, type[Error]] = {
    "Argument": BadArgument,
    "Mismatch": BadArgument,
    "Rank": OutOfBounds,
    "Bounds": OutOfBounds,
    "TimedOut": TimedOut,
    "PeerFailed": PeerFailed,
}


def make(kind: str, text: str, peer: int | None) -> Error:
    error = _BY_KIND.get(kind, Error)(text)
    error.peer = peer
    return error
