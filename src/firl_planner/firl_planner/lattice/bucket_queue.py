"""Dial's priority queue: one linked list of items for each small range of keys.

Items leave in the order of their keys, to within a bucket's width. An item may be pushed again
with a better key; the caller skips it when it comes up a second time.
"""

from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel

EMPTY = -1
_BUCKETS = 1 << 17


class BucketQueue(NamedTuple):
    """Entry 0 ends every list. `marks` are the lowest bucket in use and the last entry made."""

    per_unit: float
    heads: Array
    items: Array
    links: Array
    marks: Array

    @classmethod
    def holding(cls, pushes: int, width: float) -> "BucketQueue":
        """A queue with room for this many pushes. Memory is touched only as it is used."""
        items = np.empty(pushes + 1, np.int32)
        links = np.empty(pushes + 1, np.int32)
        return cls(1 / width, np.zeros(_BUCKETS, np.int32), items, links, np.array([_BUCKETS, 0]))


@inline_kernel
def room(queue: BucketQueue) -> int:
    """How many more pushes fit."""
    return int(len(queue.items) - 1 - queue.marks[1])


@inline_kernel
def bucket_of(queue: BucketQueue, key: float) -> int:
    """Where a key that is not negative belongs."""
    return int(min(key * queue.per_unit, _BUCKETS - 1))


@inline_kernel
def push(queue: BucketQueue, item: int, key: float) -> None:
    """Add an item. The caller sees to it that there is room."""
    bucket = bucket_of(queue, key)
    entry = queue.marks[1] + 1
    queue.items[entry] = item
    queue.links[entry] = queue.heads[bucket]
    queue.heads[bucket] = queue.marks[1] = entry
    queue.marks[0] = min(queue.marks[0], bucket)


@inline_kernel
def pop(queue: BucketQueue) -> int:
    """Take an item from the lowest bucket, or EMPTY."""
    for bucket in range(queue.marks[0], _BUCKETS):
        entry = queue.heads[bucket]
        if entry:
            queue.marks[0] = bucket
            queue.heads[bucket] = queue.links[entry]
            return int(queue.items[entry])
    return EMPTY


def drain(queue: BucketQueue) -> Array:
    """Empty the queue, and return every item pushed since it was last drained."""
    items = queue.items[1 : queue.marks[1] + 1].copy()
    queue.heads[queue.marks[0] :] = 0
    queue.marks[:] = _BUCKETS, 0
    return np.asarray(items)
