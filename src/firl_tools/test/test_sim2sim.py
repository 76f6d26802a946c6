"""`firl bench sim2sim`, as far as it goes without Gazebo."""

import pytest

from firl_tools.cli import main


def test_the_envelope_row_has_the_gaits_top_speeds(capsys):
    options = ["--sims", "mujoco", "--worlds", "--sweeps", "1", "--directions", "4"]
    assert main(["bench", "sim2sim", *options]) == 0
    name, *cells, falls = capsys.readouterr().out.splitlines()[-1].strip("| ").split(" | ")
    assert (name, falls) == ("mujoco", "0")
    speeds = [float(cell.split()[0]) for cell in cells[:4]]
    assert speeds == pytest.approx([1.3, 0.8, 0.5, 1.3], rel=0.15)


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "no Python with Gazebo"), (["--worlds", "moon"], "moon"), (["--sweeps", "-1"], "sweeps")],
)
def test_it_refuses_before_the_first_walk(capsys, monkeypatch, tmp_path, options, cause):
    monkeypatch.setenv("FIRL_GAZEBO_PYTHON", str(tmp_path / "nowhere"))
    assert main(["bench", "sim2sim", *options]) == 2
    output, errors = capsys.readouterr()
    assert cause in errors
    assert not output
