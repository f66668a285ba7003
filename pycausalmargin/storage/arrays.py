"""Arrays as flat little-endian data. Constants and counts take no room, and integers no more than they need."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_NARROW_INTEGERS = {"<i1": 2**7, "<i2": 2**15, "<i4": 2**31}


def pack_array(array: np.ndarray, data: list[Any]) -> dict[str, Any]:
    """The stored object. Its numbers, if any are needed, go to the end of ``data``."""
    order: Any = "F" if array.flags.f_contiguous else "C"
    flat, dtype = array.ravel(order), array.dtype.newbyteorder("<").str
    fields = {"type": dtype, "shape": list(array.shape), "order": order}
    is_integer = array.dtype.kind == "i" and len(flat) > 0
    if is_integer and flat[0] == 0 and flat[-1] == len(flat) - 1 and (flat[1:] > flat[:-1]).all():
        return {"kind": "array", "fields": fields}
    if len(flat) > 1 and flat[0] == flat[-1] == flat[len(flat) // 2] and (flat == flat[0]).all():
        flat = flat[:1]
    if is_integer:
        reach = max(-int(flat.min()), int(flat.max()))
        dtype = next((name for name, limit in _NARROW_INTEGERS.items() if reach < limit), dtype)
    data.append(flat.astype(dtype, copy=False))
    return {"kind": "array", "fields": fields | {"data": len(data) - 1, "data_type": dtype}}


def unpack_array(
    arrays: Sequence[Any], *, type: str, shape: tuple[int, ...], order: Any, data: int | None = None,
    data_type: str = "",
) -> np.ndarray:  # fmt: skip
    """Without ``data`` the array counts from zero. A single number is repeated."""
    if data is None:
        return np.arange(np.prod(shape), dtype=type).reshape(shape, order=order)
    flat = np.frombuffer(arrays[data], data_type).astype(type)
    return np.full(shape, flat[0], order=order) if len(flat) == 1 else flat.reshape(shape, order=order)
