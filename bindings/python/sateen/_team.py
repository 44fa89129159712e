"""The job, teams and collectives."""

import atexit
import operator
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import BadArgument


def natural(number: int, name: str) -> int:
    if not 0 <= operator.index(number) < 1 << 63:
        raise ValueError(f"{name} is {number}, but counts from 0")
    return operator.index(number)


def indices(values: ArrayLike) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"ranks and indices must be integers, not {array.dtype}")
    return np.asarray(array, np.int64, order="C")


@lru_cache
def _checksums(dtype: np.dtype[Any], details: object) -> NDArray[np.int64]:
    """Its maximum over the ranks is equal to it only if all ranks have the same."""
    checksum = zlib.crc32(ascii((dtype.str, dtype.fields, details)).encode())
    return np.array([checksum, -checksum])


class Team:
    """An ordered set of ranks. All members call its collectives in the same order, with the same shapes and dtypes.
    If one member's argument is bad, all raise."""

    def __init__(self, native: _native.Team) -> None:
        self._native = native
        self.rank: int = native.rank
        self.size: int = native.size

    @contextmanager
    def _arguments(self) -> Iterator[None]:
        """An exception inside takes the place of this rank's collective call, so that no other waits for it."""
        try:
            yield
        except Exception as exception:
            self._native.refuse(ascii(exception))
            raise

    def _require_same(self, dtype: np.dtype[Any], details: object) -> None:
        mine = _checksums(dtype, details)
        most = mine.copy()
        self._native.collective("all_reduce", most, most, 0, "max")
        if most.tobytes() != mine.tobytes():
            raise BadArgument(f"the ranks' arrays differ in dtype or shape; this rank has {dtype} and {details}")

    def _run(self, kind: str, values: ArrayLike, root: int = 0, op: str = "sum") -> Any:
        with self._arguments():
            root, op = natural(root, "root"), ascii(op)[1:-1]
            source = np.asarray(values, order="C")
            if kind in ("scatter", "all_to_all") and source.shape[:1] != (self.size,):
                raise ValueError(f"the first axis must have one entry for each of {self.size} ranks")
            if kind == "all_gather" or kind == "gather" and root == self.rank:
                target = np.empty((self.size, *source.shape), source.dtype)
            elif kind in ("scatter", "all_to_all"):
                target = np.empty(source.shape[kind == "scatter" :], source.dtype)
            else:
                target = source.copy()
        # A reduction compares its types itself.
        if kind not in ("all_reduce", "reduce", "scan"):
            self._require_same(source.dtype, source.shape)
        self._native.collective(kind, source, target, root, op)
        return None if kind in ("reduce", "gather") and root != self.rank else target[()]

    def barrier(self) -> None:
        """Completes this rank's puts and accumulates, and waits for every member."""
        self._native.barrier()

    def broadcast(self, values: ArrayLike, root: int = 0) -> Any:
        """The root's values. The others give any of the same shape and dtype."""
        return self._run("broadcast", values, root)

    def all_reduce(self, values: ArrayLike, op: str = "sum") -> Any:
        """All members' values, combined item by item."""
        return self._run("all_reduce", values, op=op)

    def reduce(self, values: ArrayLike, op: str = "sum", root: int = 0) -> Any:
        """As `all_reduce` at the root, and None elsewhere."""
        return self._run("reduce", values, root, op)

    def scan(self, values: ArrayLike, op: str = "sum") -> Any:
        """The combined values of the ranks up to this one."""
        return self._run("scan", values, op=op)

    def all_gather(self, values: ArrayLike) -> Any:
        """All members' values, along a new first axis."""
        return self._run("all_gather", values)

    def gather(self, values: ArrayLike, root: int = 0) -> Any:
        """As `all_gather` at the root, and None elsewhere."""
        return self._run("gather", values, root)

    def scatter(self, values: ArrayLike, root: int = 0) -> Any:
        """The root's `values[self.rank]`. The others give any of the same shape and dtype."""
        return self._run("scatter", values, root)

    def all_to_all(self, values: ArrayLike) -> Any:
        """Each member's `values[self.rank]`, along the first axis."""
        return self._run("all_to_all", values)

    def exchange(self, records: ArrayLike, owners: ArrayLike) -> NDArray[Any]:
        """Sends `records[i]` to the rank `owners[i]`, and gives this rank's own, by ascending sender."""
        with self._arguments():
            array, ranks = np.ascontiguousarray(records), indices(owners)
            record = np.empty(array.shape[1:], array.dtype)
        self._require_same(record.dtype, record.shape)
        received = self._native.exchange(array, record.nbytes, ranks)
        return np.frombuffer(received, array.dtype).reshape(-1, *record.shape)

    def split(self, colour: int | None, key: int = 0) -> "Team | None":
        """The team of the members with this colour, ordered by key and then by rank."""
        with self._arguments():
            colour, key = None if colour is None else natural(colour, "colour"), int(np.int64(key))
        native = self._native.split(colour, key)
        return native and Team(native)

    def abort(self, status: int = 1) -> NoReturn:
        """Ends every rank of the job with this exit status."""
        for stream in filter(None, [sys.stdout, sys.stderr]):
            stream.flush()
        self._native.abort(status)


class Job(Team):
    """The team of all ranks. It ends when the program does, or with `finalize` or a `with` block."""

    def finalize(self) -> None:
        """Completes every operation, waits for all ranks, and leaves the job. Arrays stay valid."""
        self._native.finalize()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # After a failure the other ranks may never come.
        if failure is None:
            self.finalize()


@cache
def _launched() -> Job:
    return Job(_native.Team.join())


def init(comm: Any = None) -> Job:
    """The job that `sateen run`, `mpirun` or `srun` started, or else one of a single rank. With an mpi4py
    communicator, a new job of its ranks, whose waits keep MPI moving."""
    if comm is None:
        return _launched()
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or not comm or mpi.Is_finalized():
        raise BadArgument(f"{comm!r} is not an intracommunicator of a running mpi4py")
    silent = comm.Dup()
    native = _native.Team.join_through(comm.rank, comm.size, lambda mine: b"".join(silent.allgather(mine)))
    native.set_idle_hook(lambda: mpi.Is_finalized() or silent.Iprobe(), mpi.Query_thread() == mpi.THREAD_MULTIPLE)
    atexit.register(native.set_idle_hook, None, False)
    return Job(native)
