"""The estimate of the link, from made-up trips."""

import pytest

from firl_spot.config import DriverConfig
from firl_spot.sdk.link import IMAGE_BYTES, LinkBudget, Trip


def link_of(megabits, latency=0.01):
    link = LinkBudget(DriverConfig())
    link.add_state(Trip(0.0, latency, 0.0, 2000))
    for second in range(5):
        link.add_image(Trip(second, latency + 8e-6 * IMAGE_BYTES / megabits, 0.0, IMAGE_BYTES))
    return link


@pytest.mark.parametrize("latency", [0.005, 0.2])
def test_bandwidth_is_told_from_latency(latency):
    assert not link_of(60, latency).notice
    slowed = link_of(15, latency)
    assert "15 Mbit/s" in slowed.notice and not slowed.problem
    assert slowed.sensor_rate == pytest.approx(1.1, abs=0.1)
    assert slowed.spacing(IMAGE_BYTES) > slowed.image_time
    assert "walking needs 8.1" in link_of(8, latency).problem


def test_one_hiccup_under_many_calls_does_not_give_the_link_up():
    link = link_of(100, latency=0.2)
    for call in range(link.window):
        link.add_image(Trip(10 + 0.03 * call, 0.7 - 0.03 * call, 0.0, IMAGE_BYTES))
    assert not link.problem


def test_one_quick_image_restores_the_full_rate():
    link = link_of(4)
    link.add_image(Trip(10, 0.02, 0.0, IMAGE_BYTES))
    assert not link.notice and link.sensor_rate > 4
