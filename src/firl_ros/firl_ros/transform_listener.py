"""The transform tree, kept up to date from /tf and /tf_static."""

from functools import partial
from threading import Lock
from typing import Any

from firl_core.messages import decode_transforms
from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_ros import topics
from firl_ros.stage import StageNode

_DEPTH = 400  # messages: 2 kHz, between two maps


class TransformListener(TransformBuffer):
    """`lookup` may be called from the node's background work."""

    def __init__(self, node: StageNode) -> None:
        super().__init__()
        self._node = node
        self._lock = Lock()
        node.poll(
            topics.TF._replace(qos=topics.reliable(_DEPTH)), partial(self._take, static=False)
        )
        node.subscribe(topics.TF_STATIC, partial(self._take, static=True))

    def lookup(self, target: str, source: str, stamp: float | None = None) -> Array:
        """See `TransformBuffer.lookup`."""
        with self._lock:
            return super().lookup(target, source, stamp)

    def _take(self, message: Any, static: bool) -> None:
        for transform in decode_transforms(message):
            try:
                if not static:
                    self._node.require_present(
                        transform.stamp, f"a transform to '{transform.child}'"
                    )
                with self._lock:
                    self.add(transform, static)
            except FirlError as error:  # one bad link does not cost the others in its message
                self._node.report_error(str(error))
