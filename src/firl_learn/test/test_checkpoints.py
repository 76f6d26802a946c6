import pytest
import torch

from firl_geometry.errors import InputError
from firl_learn.runners.checkpoints import load_checkpoint, save_checkpoint


def test_only_the_same_run_resumes(tmp_path):
    path = tmp_path / "checkpoint.pt"
    identity = {"command": "firl train gait --seed 0"}
    assert load_checkpoint(path, identity) is None
    save_checkpoint(path, identity, {"steps": 7})
    assert load_checkpoint(path, identity)["steps"] == 7
    with pytest.raises(InputError, match="firl train gait --seed 0"):
        load_checkpoint(path, {"command": "firl train gait --seed 1"})


@pytest.mark.parametrize(
    "write", [lambda path: path.write_text("hello"), lambda path: torch.save(torch.ones(3), path)]
)
def test_a_file_that_is_no_checkpoint_gets_one_line(tmp_path, write):
    write(tmp_path / "checkpoint.pt")
    with pytest.raises(InputError, match="cannot be read"):
        load_checkpoint(tmp_path / "checkpoint.pt", {})
