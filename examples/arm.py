"""A UR5e hits a workpiece as soon as it can, with at most 0.5 J, in MuJoCo. Writes arm.png."""

import matplotlib.pyplot as plt
import numpy as np

from firl_bodies.arm import Arm, Workpiece
from firl_bodies.execution import execute
from firl_bodies.ur5e import HOME

arm = Arm.ur5e()  # or Arm("my_arm.xml", speeds, accelerations, tool="my_site")
workpiece = Workpiece(centre=[0.3, -0.6, 0.25], radius=0.05, energy=0.5)
trajectory = arm.reach(HOME, workpiece).trajectory(arm.accelerations, stop=False)
run = execute(arm, trajectory, workpiece)
print(f"contact after {run.time:.3f} s (predicted {trajectory.duration:.3f} s)")
print(f"with {run.energies[-1]:.2f} J, and at most {run.energies.max():.2f} J on the way")

figure = plt.figure(figsize=(9, 4), layout="constrained")
scene = figure.add_subplot(121, projection="3d")
chart = figure.add_subplot(122)
for fraction in np.linspace(0.2, 1, 5):
    q = trajectory.at((fraction - 0.2) / 0.8 * trajectory.duration)[0]
    scene.plot(*arm.skeletons(q).T, "o-", color="C0", alpha=fraction, markersize=3)
scene.plot(*arm.tips(run.places).T, color="C1", label="the tool's tip")
scene.scatter(*workpiece.centre, s=300, color="grey", label="workpiece")
scene.set(aspect="equal", xlabel="x, m", ylabel="y, m", zlabel="z, m")
scene.locator_params(nbins=3)
scene.xaxis.labelpad = scene.yaxis.labelpad = 12
scene.set_box_aspect(scene.get_box_aspect(), zoom=0.85)
scene.legend(loc="upper left", markerscale=0.5)
chart.plot(np.linspace(0, run.time, len(run.energies)), run.energies, color="C1")
chart.axhline(workpiece.energy, color="grey", linestyle="--")
chart.set(xlabel="time, s", ylabel="energy of an impact, J", title="Closing rides the cap")
figure.savefig("arm.png", dpi=80)
