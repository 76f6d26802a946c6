"""An envelope from measured velocities and a rule, and a flow for it. Writes own_envelope.png."""

import matplotlib.pyplot as plt
import numpy as np

from firl_bodies.envelopes import from_gauge, from_samples
from firl_bodies.flow import Queries
from firl_learn.flow.own_metric import SMALL, train_flow  # the `train` extra

# Stands in for a log: a body that is quicker to the right than to the left.
held = np.random.default_rng(0).uniform([-0.5, -0.7], [1.2, 0.7], (60, 2))


def slow_zone(q, v):
    """The time of v at a speed limit that falls from 1.5 m/s to 0.3 m/s at the origin."""
    return np.linalg.norm(v, axis=-1) / (1.5 - 1.2 * np.exp(-(q**2).sum(axis=-1)))


metric = from_samples(held) & from_gauge(slow_zone, dimension=2)
queries = Queries(metric, starts=[[-3, -1], [-2, 1]], goals=[[2, -1], [3, 1]])
quick = SMALL.model_copy(update={"paths": 120, "steps": 400, "batch": 64})
flow = train_flow(queries, "runs/own_envelope", quick, seeds=3)
proposals = flow.propose([-2.5, 0], [2.5, 0.1])
path = flow.plan([-2.5, 0], [2.5, 0.1])
print(f"the flow's best takes {proposals[0].time:.2f} s, and {path.time:.2f} s once refined")

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 3.4), width_ratios=[2, 3], layout="constrained"
)
ways = np.exp(np.linspace(0, 2j * np.pi, 200)).view(float).reshape(-1, 2)
left.plot(*held.T, ".", color="lightgrey")
for q in ([2.5, 0], [0.6, 0], [0, 0]):
    left.plot(*(ways / metric.gauge(q, ways)[:, None]).T, label=f"at x = {q[0]}")
left.set(
    aspect="equal",
    xlim=(-0.8, 1.5),
    ylim=(-0.8, 1.2),
    xlabel="vx, m/s",
    ylabel="vy, m/s",
    title="Envelopes",
)
left.legend(ncols=2, fontsize="small", columnspacing=0.5, handlelength=1)
for proposal in proposals:
    right.plot(*proposal.points.T, color="C0", alpha=0.3)
right.plot(*path.points.T, color="C3", linewidth=2)
right.set(aspect="equal", xlabel="x, m", ylabel="y, m", title="Proposals, and the refined path")
figure.savefig("own_envelope.png", dpi=80)
