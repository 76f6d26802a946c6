"""Someone else's velocity policy, from TorchScript to ONNX. State that it hides becomes inputs.

Run as `python -m firl_learn.torchscript IN OUT WIDTH`, where WIDTH is the observation's.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from firl_core.io.files import atomic_write
from firl_core.onnx_model import open_session
from firl_geometry.errors import InputError

_STEPS = 50  # of random observations on which the two must agree
_TOLERANCE = 1e-4


def convert(source: Path, target: Path, width: int) -> None:
    """Write `target`, but only if it gives the original's actions. Raises InputError."""
    observations = torch.randn(_STEPS, 1, width, generator=torch.Generator().manual_seed(0))
    policy = _load(source)
    start = {name: buffer.clone() for name, buffer in policy.named_buffers()}
    try:
        actions = [policy(row).numpy().copy() for row in observations]
    except (RuntimeError, AttributeError, torch.jit.Error):
        raise InputError(f"does not take the {width} values of gait.observations") from None
    state = [name for name, now in policy.named_buffers() if not now.equal(start[name])]
    if any(start[name].any() for name in state):
        raise InputError("has a state that does not start at zero")
    with atomic_write(target) as scratch:
        _export(_load(source), state, observations[0], scratch)
        session = open_session(scratch, "its conversion")
        fed = {name: start[name].numpy() for name in state}
        for row, expected in zip(observations, actions, strict=True):
            action, *after = session.run(None, {"observation": row.numpy(), **fed})
            fed = dict(zip(state, after, strict=True))
            if not np.allclose(action, expected, _TOLERANCE, _TOLERANCE):
                raise InputError("gives other actions as ONNX; export it where it was trained")


def _load(source: Path) -> torch.nn.Module:
    try:
        policy: torch.nn.Module = torch.jit.load(source, map_location="cpu")
    except (RuntimeError, ValueError):
        raise InputError("is not TorchScript; export a checkpoint where it was trained") from None
    for parameter in policy.parameters():
        parameter.requires_grad_(False)
    return policy.eval()


def _export(policy: torch.nn.Module, state: list[str], sample: torch.Tensor, path: Path) -> None:
    """Record the operations of one call, with the state passed in and out."""
    owners = dict(policy.named_modules())
    places = [(owners[name.rpartition(".")[0]], name.rpartition(".")[2]) for name in state]

    def step(observation: torch.Tensor, *before: torch.Tensor) -> tuple[torch.Tensor, ...]:
        for place, value in zip(places, before, strict=True):
            setattr(*place, value.clone())
        action = policy(observation)
        return action, *(getattr(*place).clone() for place in places)

    inputs = sample, *(getattr(*place).clone() for place in places)
    with torch.backends.mkldnn.flags(enabled=False), torch.jit.optimized_execution(False):
        recorded = make_fx(step)(*inputs)
        graph = make_fx(torch.func.functionalize(recorded), _EXPORTABLE)(*inputs)
    torch.onnx.export(
        graph,
        inputs,
        str(path),
        input_names=["observation", *state],
        output_names=["action", *(f"{name}_out" for name in state)],
        dynamo=False,
    )


def _with_slice(
    old: torch.Tensor, new: torch.Tensor, axis: int = 0, start: int | None = None, *_: object
) -> torch.Tensor:
    first = slice(start, None).indices(old.shape[axis])[0]
    before, _replaced, after = old.tensor_split([first, first + new.shape[axis]], axis)
    return torch.cat([part for part in (before, new, after) if part.numel()], axis)


# The exporter has nothing for the two operations that are left of `state[:] = new`.
_EXPORTABLE = {
    torch.ops.aten.copy.default: lambda old, new, *_: new.expand(old.shape),
    torch.ops.aten.slice_scatter.default: _with_slice,
}


def main() -> int:
    """Exits with 2 and one line for a file that cannot be converted."""
    source, target, width = sys.argv[1:]
    warnings.simplefilter("ignore")
    try:
        convert(Path(source), Path(target), int(width))
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
