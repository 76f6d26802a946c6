import numpy as np
import pytest

from firl_core.onnx_model import open_session
from firl_geometry.errors import InputError

torch = pytest.importorskip("torch")
convert = pytest.importorskip("firl_learn.torchscript").convert
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.memory = torch.nn.LSTM(5, 4)
        self.actor = torch.nn.Linear(4, 2)
        self.register_buffer("hidden", torch.zeros(1, 1, 4))
        self.register_buffer("cell", torch.zeros(1, 1, 4))

    def forward(self, x):
        out, (hidden, cell) = self.memory(x.unsqueeze(0), (self.hidden, self.cell))
        self.hidden[:] = hidden
        self.cell[:] = cell
        return self.actor(out.squeeze(0))


def test_a_hidden_state_becomes_inputs_and_a_wrong_file_leaves_nothing(tmp_path):
    policy = Recurrent().requires_grad_(False)
    source = tmp_path / "policy.pt"
    target = tmp_path / "policy.onnx"
    torch.jit.trace(policy.actor, torch.zeros(1, 4)).save(str(source))
    with pytest.raises(InputError, match="5 values"):
        convert(source, target, 5)
    torch.save(policy.state_dict(), source)
    with pytest.raises(InputError, match="not TorchScript"):
        convert(source, target, 5)
    assert not target.exists()

    torch.jit.script(policy).save(str(source))
    convert(source, target, 5)
    session = open_session(target, "")
    state = [np.zeros((1, 1, 4), np.float32)] * 2
    for _ in range(3):
        feed = {"observation": np.ones((1, 5), np.float32), "hidden": state[0], "cell": state[1]}
        action, *state = session.run(None, feed)
        assert action == pytest.approx(policy(torch.ones(1, 5)).numpy(), abs=1e-5)
