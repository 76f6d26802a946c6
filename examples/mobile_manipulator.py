"""A legged base and its arm, planned together round a pillar. Writes mobile_manipulator.png."""

import matplotlib.pyplot as plt
import numpy as np

from firl_bodies.arm import Arm
from firl_bodies.mobile import MobileManipulator
from firl_bodies.ur5e import HOME
from firl_geometry.envelope import Envelope

PILLAR = [-1.6, 0.4]
RADIUS = 0.25
GOAL = [-3.5, 1.5, 0.9]
arm = Arm.ur5e(carried=True)
base = Envelope.randers(forward=1.2, backward=0.5, lateral=0.4, yaw=1.2)


def clearance(q):
    """From the pillar: of the base as a disc of 0.6 m, and of each joint as a ball of 0.1 m."""
    joints = np.linalg.norm(body.skeletons(q)[..., :2] - PILLAR, axis=-1) - 0.1
    return np.column_stack([np.linalg.norm(q[:, :2] - PILLAR, axis=1) - 0.6, joints]) - RADIUS


body = MobileManipulator(base, arm, clearance=clearance)
joint = body.reach([0, 0, 0, *HOME], GOAL)
apart = body.reach([0, 0, 0, *HOME], GOAL, body.in_turn(), guesses=[joint.knots])

figure, charts = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
for chart, name, path in zip(charts, ("together", "in turn"), (joint, apart)):
    print(f"{name}: {path.time:.2f} s")
    poses = path.trajectory().at(np.linspace(0, path.time, 7))[0]
    chart.plot(*path.points[:, :2].T, color="C0", label="base")
    chart.quiver(*poses[:, :2].T, np.cos(poses[:, 2]), np.sin(poses[:, 2]), color="C0")
    chart.plot(*body.skeletons(poses[-1])[:, :2].T, "o-", color="C1", label="arm, at the end")
    chart.plot(*GOAL[:2], "k*", markersize=12, label="goal")
    chart.add_patch(plt.Circle(PILLAR, RADIUS, color="grey"))
    chart.set(aspect="equal", xlim=(-3.8, 0.8), xlabel="x, m", title=f"{name}: {path.time:.2f} s")
charts[0].set(ylim=(-0.8, 2.2), ylabel="y, m")
charts[0].legend()
figure.savefig("mobile_manipulator.png", dpi=80)
