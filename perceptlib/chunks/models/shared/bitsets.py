"""Sets of shapes as 64-bit masks, in which bit j stands for shape j.

These functions work on arrays. Kernels use the bit intrinsics of ``perceptlib._numba``.
"""

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.designs.notation import MAX_SHAPES


def to_masks(rows: NDArray[np.generic]) -> NDArray[np.int64]:
    """Pack each row of an array of 0 and 1, of shape (sets, shapes), into a mask."""
    octets = np.zeros((len(rows), MAX_SHAPES // 8), np.uint8)
    octets[:, : (rows.shape[1] + 7) // 8] = np.packbits(np.asarray(rows, bool), axis=1, bitorder="little")
    return octets.view("<i8")[:, 0]


def to_rows(masks: NDArray[np.int64], shape_count: int) -> NDArray[np.bool_]:
    """Unpack ``masks`` into a boolean array of shape (sets, ``shape_count``)."""
    octets = np.ascontiguousarray(masks, "<i8").view(np.uint8).reshape(-1, MAX_SHAPES // 8)
    return np.unpackbits(octets, axis=1, count=shape_count, bitorder="little").view(bool)


def count_shapes(masks: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the number of shapes in each of ``masks``."""
    return np.bitwise_count(masks.view(np.uint64)).astype(np.int64)
