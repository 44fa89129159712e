from collections.abc import Callable
from typing import Any, NoReturn, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

@final
class View:
    """One rank's array of a window. It takes any index that NumPy does, and values broadcast as in NumPy."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, index: Any, /) -> Any:
        """A get. One item comes as a Python scalar."""

    def __setitem__(self, index: Any, values: ArrayLike, /) -> None:
        """A put. The values are free on return, and have arrived after a flush or a barrier."""

    def get(self, index: Any, out: NDArray[Any]) -> None:
        """A get into any view of an array."""

    def accumulate(self, index: Any, values: ArrayLike, op: str = "sum") -> None:
        """Combines each value into its item, atomically. An index array may repeat, as in `numpy.add.at`."""

    def fetch_op(self, index: Any, values: ArrayLike, op: str = "sum") -> Any:
        """An accumulate that gives the previous values."""

    def compare_swap(self, index: Any, expected: ArrayLike, desired: ArrayLike) -> Any:
        """Replaces one item if it has the bits of `expected`, and gives its previous value."""

class Window:
    def __new__(cls, team: Team, shapes: list[list[int]], sample: NDArray[Any], is_fortran: bool) -> Self: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rank: int, /) -> View: ...
    def flush(self, rank: int | None = None) -> None:
        """Waits until this rank's earlier operations have been applied at one rank, or at all."""

    def fence(self) -> None:
        """At each rank, earlier operations take effect before later ones."""

    def wait_until(self, index: Any, comparison: str, value: float, timeout: float | None = None) -> float:
        """Waits until an item of this rank's own array compares with `value` by ==, !=, <, <=, > or >=, and gives it."""

    def free(self) -> None:
        """Closes the window. Collective. Without it, the memory stays until the job ends."""

@final
class Team:
    @staticmethod
    def join() -> Team: ...
    @staticmethod
    def join_through(rank: int, size: int, all_gather: Callable[[bytes], bytes]) -> Team: ...
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    def set_idle_hook(self, hook: Callable[[], object] | None, on_any_thread: bool) -> None: ...
    def finalize(self) -> None: ...
    def abort(self, status: int) -> NoReturn: ...
    def split(self, colour: int | None, key: int) -> Team | None: ...
    def barrier(self) -> None: ...
    def refuse(self, cause: str) -> None: ...
    def collective(self, kind: str, source: NDArray[Any], target: NDArray[Any], root: int, op: str) -> None: ...
    def exchange(self, records: NDArray[Any], size: int, owners: NDArray[np.int64]) -> bytearray: ...

@final
class Forest:
    def __new__(
        cls,
        team: Team,
        first_root: int,
        root_count: int,
        ranks: NDArray[np.int64] | None,
        indices: NDArray[np.int64],
        leaves: NDArray[np.int64] | None,
    ) -> Self: ...
    @staticmethod
    def halo(team: Team, patch: Patch, is_fortran: bool) -> Forest: ...
    def start(
        self, reduces: bool, op: str, prepare: Callable[[], list[tuple[NDArray[Any], NDArray[Any], int]]]
    ) -> Exchange: ...

@final
class Exchange:
    def wait(self) -> None: ...

@final
class Patch:
    def __new__(
        cls,
        team: Team,
        sizes: list[int],
        overlaps: list[list[int]],
        periodic: list[bool],
        is_box: bool,
        ranks: list[int],
        cuts: list[list[int] | None],
    ) -> Self: ...
    def owned(self, rank: int) -> list[tuple[int, int]]: ...
    def owner(self, point: list[int]) -> int | None: ...
