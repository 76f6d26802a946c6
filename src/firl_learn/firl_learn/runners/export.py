"""Writing a network as ONNX, with its card, and proving that the file reproduces it."""

import io
import warnings
from pathlib import Path

import onnx
import torch

from firl_core.io.files import atomic_write
from firl_core.onnx_model import METADATA_KEY, Model, ModelCard


def export(network: torch.nn.Module, samples: torch.Tensor, card: ModelCard, path: Path) -> None:
    """Write `network`, normaliser included. `samples` are a few rows of real observations."""
    with torch.no_grad():
        outputs = network(samples)
    pairs = {"sample_inputs": samples.tolist(), "sample_outputs": outputs.tolist()}
    card = ModelCard.model_validate(card.model_dump() | pairs)
    graph = _trace(network, samples)
    onnx.helper.set_model_props(graph, {METADATA_KEY: card.model_dump_json()})
    with atomic_write(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
        Model(scratch, card.kind, card.observations)


def _trace(network: torch.nn.Module, samples: torch.Tensor) -> onnx.ModelProto:
    buffer = io.BytesIO()
    torch.onnx.register_custom_op_symbolic("aten::asinh", lambda graph, x: graph.op("Asinh", x), 17)
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but it alone keeps source paths out of the file.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network,
            (samples,),
            buffer,  # type: ignore[arg-type]
            input_names=["observation"],
            output_names=["output"],
            dynamic_axes={"observation": {0: "rows"}, "output": {0: "rows"}},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())
