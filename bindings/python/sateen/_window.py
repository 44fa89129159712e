"""Windows."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._team import Team, natural


class Window(_native.Window):
    """One zeroed array at each rank of a team, which all of them may read and update: `window[rank][index]`.
    Making one is collective. Shapes may differ by rank, but not in their number of axes."""

    _order: Literal["C", "F"]
    team: Team

    def __new__(
        cls, team: Team, shape: int | Sequence[int], dtype: DTypeLike = np.float64, order: Literal["C", "F"] = "C"
    ) -> Self:
        with team._arguments():
            extents = [natural(extent, "an extent") for extent in np.atleast_1d(shape)]
            sample = np.zeros((), dtype)
            if order not in ("C", "F") or sample.ndim or sample.dtype.hasobject:
                raise ValueError("a window needs the order 'C' or 'F', and a dtype of plain data with no shape")
        team._require_same(sample.dtype, f"{len(extents)} axes in order {order}")
        shapes = team.all_gather(np.array(extents, np.int64)).tolist()
        window = super().__new__(cls, team._native, shapes, sample, order == "F")
        window._order, window.team = order, team
        return window

    @property
    def local(self) -> NDArray[Any]:
        """This rank's own array, with no copy. It stays valid after the window is freed."""
        own: Any = self
        return np.ndarray(self[self.team.rank].shape, self.dtype, own, order=self._order)
