import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from firl_geometry.errors import InputError
from firl_learn.world_model import losses, train
from firl_learn.world_model.comparison import variants
from firl_learn.world_model.dataset import WALK_LENGTH, Walks, simulated_walks
from firl_learn.world_model.export import save
from firl_learn.world_model.poincare import Ball, Flat
from firl_learn.world_model.predictor import Predictor
from firl_learn.world_model.scoring import score
from firl_learn.world_model.train import Windows, WorldModelConfig, train_encoder, train_predictor
from firl_nav.views.cem import stride_fraction
from firl_nav.views.model import SHIPPED, WorldModel

SMALL = WorldModelConfig(
    walks=4, encoder_steps=20, supervised_steps=60, geometric_steps=20, batch=16
)


def quiet(_):
    pass


def draw(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    return simulated_walks(5, SMALL.walks, tmp_path_factory.mktemp("walks"), quiet)


@pytest.fixture(scope="module")
def trained(walks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    encoder = train_encoder(walks, SMALL, folder, quiet)
    windows = Windows(walks, encoder)
    predictor = train_predictor(windows, SMALL, folder, quiet)
    save(encoder, predictor, walks, 0, "a test", folder)
    return encoder, windows, predictor, folder


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("curvature", [0.1, 1.0, 10.0])
def test_the_ball_agrees_with_geoopt(curvature):
    geoopt = pytest.importorskip("geoopt")
    ball = Ball(curvature).double()
    theirs = geoopt.PoincareBall(ball.curvature.detach().clone())
    features = draw(2, 200, 8) * torch.logspace(-4, 0, 200)[:, None] / math.sqrt(curvature)
    x, y = ball.place(features)
    torch.testing.assert_close(x, theirs.expmap0(features[0]))
    torch.testing.assert_close(ball.distance(x, y), theirs.dist(x, y), rtol=1e-6, atol=1e-9)


def test_distances_near_the_boundary_keep_their_digits_in_single_precision():
    ball = Ball()
    depths = torch.linspace(0.1, 5.0, 30)[:, None]
    x = ball.place(depths * torch.tensor([0.6, 0.8]))
    torch.testing.assert_close(ball.distance(x, -x), 4 * depths[:, 0], rtol=1e-3, atol=0)
    beside = ball.place(depths * torch.tensor([0.601, 0.79925]))
    exact = Ball().double().distance(x.double(), beside.double())
    torch.testing.assert_close(ball.distance(x, beside).double(), exact, rtol=2e-3, atol=0)


def test_gradients_are_finite_at_the_origin_at_the_boundary_and_between_equal_points():
    ball = Ball()
    features = torch.tensor([[0.0, 0], [1e6, 0], [0.3, 0.1]], requires_grad=True)
    points = ball.place(features)
    distances = ball.distance(points[:, None], points)
    distances.sum().backward()
    assert all(
        each.isfinite().all() for each in (distances, features.grad, ball.log_curvature.grad)
    )
    assert points.norm(dim=1).max() < 1


def test_the_flat_space_is_the_ball_at_small_scales():
    x, y = 1e-3 * draw(2, 20, 5)
    torch.testing.assert_close(Ball().distance(x, y), Flat().distance(x, y), rtol=1e-4, atol=0)


@pytest.mark.parametrize("space", [Flat(), Ball(0.3).double(), Ball(5.0).double()])
def test_the_published_triangle_hinge_is_zero_for_any_rollout_and_the_excess_is_not(space):
    features = (0.3 * draw(500, 8, 4)).requires_grad_()
    published = losses.triangle_hinge(space, space.place(features), "published")
    assert published == 0
    assert not torch.autograd.grad(published, features)[0].any()
    assert losses.triangle_hinge(space, space.place(features), "excess") > 0.5
    geodesic = space.place(torch.linspace(-1, 1, 8).double()[None, :, None] * draw(1, 1, 4))
    assert losses.triangle_hinge(space, geodesic, "excess") < 1e-9


def test_the_losses_are_the_papers_sums():
    standing = Predictor(2, Flat())  # until it is trained, it predicts no change
    states = torch.tensor([[[0.0, 0], [1, 0], [3, 0], [6, 0]]])
    twists = torch.ones(1, 3, 3)
    assert losses.supervised(standing, states, twists).item() == pytest.approx(2 * (1 + 2))
    energy = losses.geometric(standing, states, twists, "published", 0.1).item()
    assert energy == pytest.approx(2 * (1 + 3 * 0.99 + 6 * 0.99**2))


def test_windows_stay_in_one_walk_and_within_a_stride(walks):
    both = Walks.joined([walks, walks])
    windows = both.windows(8)
    assert len(windows) == 2 * SMALL.walks * (WALK_LENGTH - 8)
    assert 0.9 < stride_fraction(both.twists(windows)).max() <= 1 + 1e-9


def test_the_shipped_model_predicts_mirrored_and_reversed_windows_alike(walks):
    model = WorldModel()
    windows = Windows(walks, lambda images: torch.tensor(model.encode(images.numpy())))
    states, twists = (part.numpy() for part in windows.draw(200, torch.Generator().manual_seed(0)))
    left = model.rollout(states[:, 0], states[:, 4], twists[:, :4])[1]
    unmoved = model.rollout(states[:, 0], states[:, 4], 0 * twists[:, :1])[1]
    assert np.percentile(left / unmoved, 80) < 0.6


def test_training_lowers_the_error_and_learns_the_curvature(walks, trained):
    _, windows, predictor, _ = trained
    assert score(predictor, windows.features[0], walks, 3, 1).error < 0.9
    assert predictor.space.curvature < 0.95


def test_the_exported_model_is_the_trained_one(walks, trained):
    encoder, windows, predictor, folder = trained
    model = WorldModel(folder)
    states, twists = windows.draw(5, torch.Generator().manual_seed(0))
    ends = predictor.rollout(states[:, 0], twists)[:, -1]
    found, distances = model.rollout(states[:, 0].numpy(), states[:, -1].numpy(), twists.numpy())
    np.testing.assert_allclose(found, ends, atol=1e-4)
    np.testing.assert_allclose(distances, predictor.energy(ends, states[:, -1]), rtol=1e-3)
    images = walks.images[:5].astype(np.float32)
    np.testing.assert_allclose(model.encode(images), encoder(torch.tensor(images)), atol=1e-4)


def test_a_predictor_is_refused_beside_another_encoder(trained, tmp_path):
    for source, name in ((trained[3], "view_encoder.onnx"), (SHIPPED, "view_predictor.onnx")):
        (tmp_path / name).write_bytes((source / name).read_bytes())
    with pytest.raises(InputError, match="another encoder"):
        WorldModel(tmp_path)


def test_a_stopped_run_resumes_bit_for_bit(trained, tmp_path, monkeypatch):
    def stop(line):
        if "geometric: step 10" in line:
            raise KeyboardInterrupt

    monkeypatch.setattr(train, "_SAVE_EVERY", 10)
    with pytest.raises(KeyboardInterrupt):
        train_predictor(trained[1], SMALL, tmp_path, stop)
    resumed = train_predictor(trained[1], SMALL, tmp_path, quiet)
    torch.testing.assert_close(resumed.state_dict(), trained[2].state_dict(), rtol=0, atol=0)
    with pytest.raises(InputError, match="other settings"):
        train_predictor(trained[1], SMALL.model_copy(update={"batch": 8}), tmp_path, quiet)


def test_no_stage_resumes_on_other_data(walks, trained):
    other = replace(walks, images=walks.images[::-1].copy())
    with pytest.raises(InputError, match="encoder"):
        train_encoder(other, SMALL, trained[3], quiet)
    with pytest.raises(InputError, match="supervised"):
        train_predictor(Windows(other, trained[0]), SMALL, trained[3], quiet)


def test_every_variant_has_the_same_budget():
    budgets = [each.supervised_steps + each.geometric_steps for each in variants(SMALL).values()]
    assert budgets == [80] * 8
