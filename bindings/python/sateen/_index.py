"""The indices that the native part leaves to NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def resolve(axes: list[tuple[int, int]], index: Any) -> tuple[tuple[Any, ...], NDArray[np.int64] | None]:
    """For an array with these extents and strides: an index of Python's own integers and slices with no ellipsis,
    or else the byte offset of each item that `index` picks."""
    shape = tuple(extent for extent, _ in axes)
    parts = [
        int(part) if isinstance(part, np.integer) else part for part in (index if isinstance(index, tuple) else [index])
    ]
    dots = [place for place, part in enumerate(parts) if part is ...]
    if len(dots) <= 1 and all(part is None or part is ... or type(part) in (int, slice) for part in parts):
        for place in dots:
            parts[place : place + 1] = [slice(None)] * (len(axes) + 1 - sum(part is not None for part in parts))
        return tuple(parts), None

    lists = [np.asarray(part) for part in parts if isinstance(part, int | list | np.ndarray)]
    if len(lists) == len(parts) == len(axes) and all(each.dtype.kind == "i" for each in lists):
        # This takes no time for the items that are not picked.
        for each, extent in zip(lists, shape, strict=True):
            if each.size and not -extent <= each.min() <= each.max() < extent:
                raise IndexError(f"an index is out of bounds for an axis of size {extent}")
        terms = [
            each.astype(np.int64) % max(extent, 1) * stride for each, (extent, stride) in zip(lists, axes, strict=True)
        ]
    else:
        steps = np.ix_(*(np.arange(extent, dtype=np.int64) * stride for extent, stride in axes))
        terms = [np.broadcast_to(step, shape)[index] for step in steps] or [np.zeros((), np.int64)[index]]
    return (), np.asarray(sum(terms), order="C")
