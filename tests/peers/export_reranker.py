"""Write cross-encoder/ms-marco-MiniLM-L6-v2 to a folder as ONNX, for the reranker test.

It has the shape of all-MiniLM-L6-v2, so that model's graph takes its weights and gains its head.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


def main(folder):
    weights = {
        name.removeprefix("bert."): value
        for name, value in load_file(hf_hub_download(MODEL, "model.safetensors")).items()
    }
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    graph = model.graph

    # A product's matrix is anonymous and transposed; its node has the layer's name.
    layer_of = {
        node.input[1]: node.name.strip("/").replace("/", ".").replace("MatMul", "weight")
        for node in graph.node
        if node.op_type == "MatMul"
    }
    for tensor in graph.initializer:
        value = weights[layer_of[tensor.name]].T if tensor.name in layer_of else weights[tensor.name]
        tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))

    head = ["pooler.dense.weight", "pooler.dense.bias", "classifier.weight", "classifier.bias"]
    graph.initializer.extend(numpy_helper.from_array(weights[name], name) for name in head)
    graph.initializer.append(numpy_helper.from_array(np.array(0), "first"))
    graph.node.extend(
        [
            helper.make_node("Gather", [graph.output[0].name, "first"], ["start"], axis=1),
            helper.make_node("Gemm", ["start", *head[:2]], ["dense"], transB=1),
            helper.make_node("Tanh", ["dense"], ["pooled"]),
            helper.make_node("Gemm", ["pooled", *head[2:]], ["logits"], transB=1),
        ]
    )
    graph.output[0].CopyFrom(helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", 1]))

    folder.mkdir(parents=True, exist_ok=True)
    for name in ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]:
        shutil.copyfile(hf_hub_download(MODEL, name), folder / name)
    onnx.save(model, folder / "model.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
