"""Star forests, and the halos of structured grids."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._team import Team, indices, natural

Array = NDArray[Any]
Pairs = list[tuple[Array, Array, int]]


def _row(array: Array) -> Array:
    """The array, or a copy of it if it has gaps, between its items or between their fields."""
    fields = array.dtype.fields
    has_gaps = fields is not None and sum(field[0].itemsize for field in fields.values()) < array.itemsize
    return array.copy() if has_gaps or not array.flags.c_contiguous else array


def _start(forest: _native.Forest, reduces: bool, op: str, arrays: Callable[[], Pairs]) -> Callable[[], None]:
    """Starts an exchange on each pair of roots and leaves, so many of whose axes count the points. Gives its wait."""
    copies: list[tuple[Array, Array]] = []

    def prepare(roots: Array, leaves: Array, axes: int) -> tuple[Array, Array, int]:
        if not isinstance(roots, np.ndarray) or not isinstance(leaves, np.ndarray):
            raise TypeError("an exchange needs NumPy arrays")
        if (roots.dtype, roots.shape[axes:]) != (leaves.dtype, leaves.shape[axes:]):
            raise ValueError("the roots and the leaves differ in dtype, or in the shape of a point")
        rows = [_row(roots)] * 2 if leaves is roots else [_row(roots), _row(leaves)]
        target, row = (roots, rows[0]) if reduces else (leaves, rows[1])
        if not target.flags.writeable:
            raise ValueError("the target is read-only")
        if row is not target:
            copies.append((target, row))
        return rows[0], rows[1], math.prod(roots.shape[axes:])

    exchange = forest.start(reduces, ascii(op)[1:-1], lambda: [prepare(*pair) for pair in arrays()])

    def wait() -> None:
        exchange.wait()
        for target, row in copies:
            target[...] = row

    return wait


@contextmanager
def _until(wait: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    finally:
        wait()


class Forest:
    """A fixed pattern of communication: each leaf is a copy of a root, which is `indices[i]` at `ranks[i]`.
    Leaves sit at 0, 1, 2... or at `leaves`. Making one is collective.

    The first axis of an exchange's arrays counts the points. With one array, roots and leaves both lie in it."""

    def __init__(
        self, team: Team, root_count: int, ranks: ArrayLike, indices: ArrayLike, leaves: ArrayLike | None = None
    ) -> None:
        self._make(team, 0, root_count, ranks, indices, leaves)

    @classmethod
    def from_global(
        cls, team: Team, first_root: int, root_count: int, indices: ArrayLike, leaves: ArrayLike | None = None
    ) -> Self:
        """The same from global indices, of which this rank owns `root_count` from `first_root` on."""
        forest = cls.__new__(cls)
        forest._make(team, first_root, root_count, None, indices, leaves)
        return forest

    def _make(
        self, team: Team, first: int, count: int, ranks: ArrayLike | None, roots: ArrayLike, leaves: ArrayLike | None
    ) -> None:
        with team._arguments():
            first, count, places = natural(first, "first_root"), natural(count, "root_count"), indices(roots)
            owners = None if ranks is None else indices(np.broadcast_to(ranks, places.shape))
            own = None if leaves is None else indices(leaves)
        self._native = _native.Forest(team._native, first, count, owners, places, own)

    def _start(self, reduces: bool, roots: Array, leaves: Array | None, op: str) -> Callable[[], None]:
        return _start(self._native, reduces, op, lambda: [(roots, roots if leaves is None else leaves, 1)])

    def broadcast(self, roots: Array, leaves: Array | None = None, op: str = "replace") -> None:
        """Combines each root into each of its leaves."""
        self._start(False, roots, leaves, op)()

    def reduce(self, roots: Array, leaves: Array | None = None, op: str = "sum") -> None:
        """Combines each leaf into its root."""
        self._start(True, roots, leaves, op)()

    def broadcasting(
        self, roots: Array, leaves: Array | None = None, op: str = "replace"
    ) -> AbstractContextManager[None]:
        """A broadcast that runs during a `with` block, which may read the roots but not write them."""
        return _until(self._start(False, roots, leaves, op))


class Halo:
    """A grid of `sizes` points, cut into one box for each rank, whose array has ghosts around it. Making one is collective.

    `overlap` is the layers of ghosts: one number, one for each axis, or a pair (before, after) for each axis.
    `periodic` is one flag, or one for each axis. With `box`, ghosts across edges and corners are filled too.
    `ranks` is the number of ranks along each axis, or 0 to choose; `cuts` has their extents, or None, for each axis."""

    def __init__(
        self,
        team: Team,
        sizes: Sequence[int],
        overlap: ArrayLike = 1,
        periodic: bool | Sequence[bool] = False,
        box: bool = False,
        ranks: Sequence[int] | None = None,
        cuts: Sequence[Sequence[int] | None] | None = None,
    ) -> None:
        with team._arguments():
            axes, layers = len(sizes), indices(overlap)
            overlaps = np.broadcast_to(layers[:, None] if layers.ndim == 1 else layers, (axes, 2)).tolist()
            self._patch = _native.Patch(
                team._native,
                indices(sizes).tolist(),
                overlaps,
                np.broadcast_to(np.asarray(periodic, bool), axes).tolist(),
                bool(box),
                indices([0] * axes if ranks is None else ranks).tolist(),
                [None if each is None else indices(each).tolist() for each in cuts or []],
            )
        self._team = team
        self._forests = [_native.Forest.halo(team._native, self._patch, is_fortran) for is_fortran in (False, True)]
        self._is_fortran: bool | None = None
        own = [
            (part.stop - part.start, *layers) for part, layers in zip(self.owned_by(team.rank), overlaps, strict=True)
        ]
        #: This rank's box in the whole grid.
        self.owned: tuple[slice, ...] = self.owned_by(team.rank)
        #: The same points in this rank's array.
        self.inside: tuple[slice, ...] = tuple(slice(before, before + extent) for extent, before, _ in own)
        #: The shape of this rank's array, with its ghosts. Further axes may follow.
        self.shape: tuple[int, ...] = tuple(map(sum, own))

    def owned_by(self, rank: int) -> tuple[slice, ...]:
        """Any rank's box in the whole grid."""
        return tuple(slice(*ends) for ends in self._patch.owned(rank))

    def owner(self, point: Sequence[int]) -> int | None:
        """The rank that owns a point, if that lies in the grid."""
        return self._patch.owner(indices(point).tolist())

    def _start(self, reduces: bool, array: Array, op: str) -> Callable[[], None]:
        axes = len(self.shape)
        if self._is_fortran is None:
            # All ranks must use one forest, whatever order their own array has.
            votes = isinstance(array, np.ndarray) and array.flags.f_contiguous and not array.flags.c_contiguous
            self._is_fortran = bool(self._team.all_reduce(int(votes), "max"))

        def arrays() -> Pairs:
            if not isinstance(array, np.ndarray) or array.shape[:axes] != self.shape:
                raise ValueError(f"the array's shape must begin with the halo's {self.shape}")
            # In Fortran order, each component is a contiguous array of its own.
            views = [array.T[at[::-1]] for at in np.ndindex(array.shape[axes:])] if self._is_fortran else [array]
            return [(view, view, axes) for view in views]

        return _start(self._forests[self._is_fortran], reduces, op, arrays)

    def broadcast(self, array: Array) -> None:
        """Fills the ghosts. Those beyond the end of an axis that is not periodic are left alone."""
        self._start(False, array, "replace")()

    def reduce(self, array: Array, op: str = "sum") -> None:
        """Combines each ghost into the point that it is a copy of."""
        self._start(True, array, op)()

    def broadcasting(self, array: Array) -> AbstractContextManager[None]:
        """A broadcast that runs during a `with` block, which may read this rank's own points but not write them."""
        return _until(self._start(False, array, "replace"))
