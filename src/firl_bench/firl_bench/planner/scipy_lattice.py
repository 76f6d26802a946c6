"""The baseline for speed: SciPy's Dijkstra over the lattice of the Finsler Flow Matching paper."""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_planner.lattice.grid import Lattice

PAPER_ENVELOPE = Envelope.randers(forward=1.2, backward=0.5, lateral=0.4, yaw=1.2)


def paper_lattice() -> Lattice:
    """65 × 65 × 36 nodes on [-3.2, 3.2]², with 98 neighbours each."""
    return Lattice.covering(np.zeros(3), np.full(2, -3.2), np.full(2, 3.2), 0.1, 36, 3)


class ScipyLattice:
    """The paper's lattice as a sparse matrix. Making one builds it; `sweep` is what is timed."""

    def __init__(self, envelope: Envelope = PAPER_ENVELOPE) -> None:
        lattice = paper_lattice()
        inside = np.repeat(lattice.interior().ravel(), lattice.headings)
        self.nodes = np.flatnonzero(inside)
        vertex = np.full(lattice.size, -1, np.int32)
        vertex[self.nodes] = np.arange(len(self.nodes))
        headings = self.nodes % lattice.headings
        ends = vertex[self.nodes[:, None] + lattice.offsets()[headings]]
        kept = ends >= 0
        times = envelope.gauge(lattice.twists)[headings][kept]
        firsts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
        self.graph = csr_matrix((times, ends[kept], firsts), shape=(len(self.nodes),) * 2)
        self._origin = int(vertex[lattice.nearest(np.zeros(3))])

    def sweep(self) -> Array:
        """The least time from the pose (0, 0, 0) to each of `nodes`."""
        return np.asarray(dijkstra(self.graph, indices=self._origin))
