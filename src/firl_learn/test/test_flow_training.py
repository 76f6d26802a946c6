import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from firl_geometry import se2
from firl_geometry.errors import InputError
from firl_geometry.geodesic import time_fractions
from firl_learn.flow import geodesics
from firl_learn.flow import train as training
from firl_learn.flow.tasks import TASKS
from firl_learn.flow.train import FlowConfig, FlowTask, save, train
from firl_planner.flow import family as flow_family
from firl_planner.flow.model import Sampler
from firl_planner.free_space import plan_from_seeds

MODES = 3 * np.array([(1.0, 0.0), (-0.5, 0.866), (-0.5, -0.866)])
TINY = FlowConfig(paths=16, steps=6, batch=8, width=8, depth=1, bfloat16=False)


def three_modes(count, rng):
    points = MODES[np.arange(count) % 3] + rng.normal(0, 0.3, (count, 2))
    return np.column_stack([np.zeros(count), points]).astype(np.float32)


MIXTURE = FlowTask("mixture", ("nothing",), three_modes, {})


def masses(points):
    nearest = np.linalg.norm(points[:, None] - MODES, axis=2).argmin(axis=1)
    return np.bincount(nearest, minlength=3) / len(points)


def oracle_flow(weigh):
    """Follow the exact minimiser of E[(v - u)ᵀ G (v - u)], with G = weigh(u) at the target u."""
    rng = np.random.default_rng(0)
    targets = three_modes(60, rng)[:, 1:]
    points = rng.standard_normal((600, 2))
    for time in np.arange(20) / 20:
        distances = np.sum((points[:, None] - time * targets) ** 2, axis=2) / (1 - time) ** 2
        chance = np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)
        velocities = (targets - points[:, None]) / (1 - time)
        weights = chance[..., None, None] * weigh(velocities)
        pull = (weights @ velocities[..., None]).sum(axis=1)
        points = points + np.linalg.solve(weights.sum(axis=1), pull)[..., 0] / 20
    return points


def fundamental_tensor(velocities, beta=0.6):
    """Of F = |v| + β v₁, which is slow along +x."""
    unit = velocities / np.linalg.norm(velocities, axis=-1, keepdims=True)
    slope = unit + [beta, 0]
    pace = 1 + beta * unit[..., :1, None]
    across = np.eye(2) - unit[..., None] * unit[..., None, :]
    return pace * across + slope[..., None] * slope[..., None, :]


def test_pitfall_a_weight_taken_at_the_target_moves_mass_to_the_slow_side():
    constant = fundamental_tensor(np.array([1.0, 1.0]))
    assert_allclose(masses(oracle_flow(lambda _: constant)), 1 / 3, atol=0.05)
    assert masses(oracle_flow(fundamental_tensor))[0] > 0.55


def test_the_training_loss_keeps_every_modes_mass(tmp_path):
    config = FlowConfig(
        paths=3000, steps=300, batch=256, width=32, depth=2, rate=0.02, bfloat16=False
    )
    network, _ = train(MIXTURE, config, tmp_path, print)
    noise = torch.randn(3000, 2, generator=torch.Generator().manual_seed(0))
    points = network(torch.cat([torch.zeros(3000, 1), noise], dim=1)).detach().numpy()
    assert_allclose(masses(points), 1 / 3, atol=0.06)
    assert np.median(np.linalg.norm(points[:, None] - MODES, axis=2).min(axis=1)) < 0.5


def test_the_data_are_minimising_geodesics_at_constant_finsler_speed():
    ratios = []
    for row in geodesics.on_se2(24, np.random.default_rng(0)).astype(float):
        backward, lateral, inverse_power, lean, cos, sin, log_distance, turn = row[:8]
        shape = flow_family.EnvelopeShape(
            np.exp(backward), np.exp(lateral), 1 / inverse_power, lean
        )
        goal = np.array([np.exp(log_distance) * cos, np.exp(log_distance) * sin, turn])
        velocities = row[len(flow_family.CONDITIONS) : -1].reshape(-1, 3) * [1, shape.lateral, 1]
        time = flow_family.size(goal) * np.exp(row[-1])
        end = np.zeros(3)
        for velocity, fraction in zip(velocities, time_fractions(len(velocities))):
            end = se2.compose(end, se2.exp(velocity * fraction * time))
        assert_allclose(end, goal, atol=1e-4)
        assert_allclose(shape.envelope().gauge(velocities), 1, atol=0.25)
        least = plan_from_seeds(np.zeros(3), goal, shape.envelope(), 20).time_s
        ratios.append(time / least)
    assert (
        np.median(ratios) < 1.005 and 0.999 < min(ratios) < max(ratios) < 1.02 * geodesics.NEAR_TIE
    )


@pytest.mark.parametrize("name", TASKS)
def test_the_exported_file_reproduces_the_network(name, tmp_path):
    task, _ = TASKS[name]
    network, conditions = train(task, TINY, tmp_path, print)
    save(network, conditions, task, 0, "firl train flow", tmp_path / "model.onnx")
    size = network.output.out_features
    samples = Sampler(tmp_path / "model.onnx", task.kind, task.conditions, size)(
        conditions[5].tolist()
    )
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal(size)).float()
    expected = network(torch.cat([conditions[5], noise])[None]).detach()
    assert_allclose(samples[:1], expected, atol=1e-4)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def interrupt(message):
        if message.startswith("step"):
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_SAVE_EVERY", 3)
    with pytest.raises(KeyboardInterrupt):
        train(MIXTURE, TINY, tmp_path / "stopped", interrupt)
    messages = []
    resumed, _ = train(MIXTURE, TINY, tmp_path / "stopped", messages.append)
    whole, _ = train(MIXTURE, TINY, tmp_path / "whole", print)
    assert len(messages) == 1
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_foreign_or_broken_checkpoint_is_refused_and_kept(tmp_path):
    train(MIXTURE, TINY, tmp_path, print)
    with pytest.raises(InputError, match="other settings"):
        train(MIXTURE, TINY.model_copy(update={"width": 4}), tmp_path, print)
    (tmp_path / "checkpoint.pt").write_text("not a checkpoint")
    with pytest.raises(InputError, match="cannot be read"):
        train(MIXTURE, TINY, tmp_path, print)
    assert (tmp_path / "checkpoint.pt").read_text() == "not a checkpoint"
