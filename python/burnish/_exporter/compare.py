"""How far a model's outputs are from the framework's."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Rounding can tip a near tie in a choice, which changes a detection or two.
_MOST_UNMATCHED = 0.03
# Rows further apart than this are different detections.
_SAME_ROW = 0.05
_MOST_ROWS = 2000


class Distance(NamedTuple):
    error: float
    where: str = ""


def distance(got: Array, want: Array) -> Distance:
    """The relative L2 distance of floats, and the share of other elements that differ."""
    if got.shape != want.shape:
        return Distance(math.inf, f"a shape of {list(got.shape)} for {list(want.shape)}")
    if want.dtype.kind != "f":
        return Distance(float(np.mean(got != want)) if want.size else 0)
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return Distance(math.inf, "infinities or NaNs in other places")
    wanted = want[finite].astype(np.float64)
    apart, size = np.linalg.norm(got[finite] - wanted), np.linalg.norm(wanted)
    if not math.isfinite(apart):
        return Distance(math.inf, "infinities or NaNs in other places")
    return Distance(float(apart / size) if size > 0 else float(apart))


def _pair_rows(got: Sequence[Array], want: Sequence[Array]) -> tuple[list[int], list[int]]:
    """Pairs rows that are each other's nearest, by the first few numbers of every output."""
    apart = np.zeros((len(got[0]), len(want[0])))
    for ours, theirs in zip(got, want, strict=True):
        a, b = (each.reshape(len(each), -1)[:, :8].astype(np.float64) for each in (ours, theirs))
        gaps = np.linalg.norm(a[:, None] - b[None], axis=2)
        scale = np.linalg.norm(b, axis=1).mean() + 1e-30
        apart += gaps / scale if theirs.dtype.kind == "f" else gaps > 0
    nearest = apart.argmin(axis=1)
    rows = [
        row
        for row, other in enumerate(nearest)
        if apart[:, other].argmin() == row and apart[row, other] < _SAME_ROW
    ]
    return rows, [int(nearest[row]) for row in rows]


def distances(got: Sequence[Array], want: Sequence[Array], *, chooses: bool) -> list[Distance]:
    """One for each output. If the model `chooses`, as NMS does, its rows may come in any order."""
    found = [distance(ours, theirs) for ours, theirs in zip(got, want, strict=True)]
    groups: dict[tuple[int, int], list[int]] = {}
    for index, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        is_table = ours.size and theirs.size and ours.ndim == theirs.ndim > 0
        if chooses and is_table and ours.shape[1:] == theirs.shape[1:]:
            groups.setdefault((len(ours), len(theirs)), []).append(index)
    for counts, members in groups.items():
        if not 1 < max(counts) <= _MOST_ROWS:
            continue
        rows, others = _pair_rows([got[i] for i in members], [want[i] for i in members])
        if not rows or max(counts) - len(rows) > math.ceil(_MOST_UNMATCHED * max(counts)):
            continue
        where = f"{len(rows)} of {counts[1]} rows" if len(rows) < max(counts) else ""
        for i in members:
            found[i] = min(found[i], Distance(distance(got[i][rows], want[i][others]).error, where))
    return found
