"""A 3-D CNN in ONNX Runtime."""

import os

import numpy as np
import onnx
import onnxruntime

from benchmarks.speed.workloads import GRIDS, Workload, noise

_GRAPH = f"""
<ir_version: 9, opset_import: ["": 18]>
cnn (float[batch, {", ".join(map(str, GRIDS["paper"]))}] video) => (float[batch, 1] forecast) {{
    channels_first = Transpose <perm = [0, 4, 1, 2, 3]> (video)
    fine = Conv <pads = [1, 1, 1, 1, 1, 1]> (channels_first, first)
    fine_active = Relu (fine)
    coarse = Conv <strides = [2, 2, 2]> (fine_active, second)
    coarse_active = Relu (coarse)
    pooled = GlobalAveragePool (coarse_active)
    features = Flatten (pooled)
    forecast = MatMul (features, head)
}}
"""
_WEIGHTS = {"first": (16, 3, 3, 3, 3), "second": (32, 16, 3, 3, 3), "head": (32, 1)}


def cnn3d(instances: int) -> Workload:
    graph = onnx.parser.parse_model(_GRAPH)
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(0.1 * noise(*shape), name) for name, shape in _WEIGHTS.items()
    )
    content = graph.SerializeToString()

    def tuned():
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        session = onnxruntime.InferenceSession(content, options)
        return np.asarray, lambda video: session.run(None, {"video": video})[0]

    videos = noise(instances, *GRIDS["paper"])
    return Workload(onnxruntime.InferenceSession(content), [videos], tuned)
