"""A boat in a river goes there by one route, and back by another. Writes boat.png."""

import matplotlib.pyplot as plt
import numpy as np

from firl_bodies.envelopes import ellipsoid
from firl_bodies.solver import shortest
from firl_bodies.space import Space

ISLAND = [0, -1.6]
RADIUS = 0.5


def current(q):
    """Along x, at 0.8 m/s in the middle of the river."""
    return np.exp(-((q[..., 1:] / 1.5) ** 2)) * [0.8, 0]


boat = ellipsoid(speeds=[1, 1], drift=current)
river = Space([-5, -2.5], [5, 2.5], clearance=lambda q: np.hypot(*(q - ISLAND).T) - RADIUS)
west = [-4, -1.2]
east = [4, -1.2]

figure, chart = plt.subplots(figsize=(8, 4.2), layout="constrained")
for name, start, goal in (("downstream", west, east), ("upstream", east, west)):
    path = shortest(boat, start, goal, river)
    print(f"{name}: {path.time:.2f} s")
    chart.plot(*path.points.T, linewidth=2, label=f"{name}, {path.time:.1f} s")
places = np.mgrid[-4.5:4.5:10j, -2.25:2.25:10j].reshape(2, -1).T
chart.quiver(*places.T, *current(places).T, color="lightgrey", width=0.003)
chart.add_patch(plt.Circle(ISLAND, RADIUS, color="grey"))
chart.set(aspect="equal", xlim=(-5, 5), ylim=(-2.8, 2.8), xlabel="x, m", ylabel="y, m")
chart.hlines([-2.5, 2.5], -5, 5, color="grey")
chart.legend(loc="center left", bbox_to_anchor=(0, 0.8))
figure.savefig("boat.png", dpi=80)
