"""One small network in every framework, with its answer in plain NumPy."""

import numpy as np

from xrise.models import Batch, Model, Share, prepare

SHARE = Share(process_threads=2, call_threads=1, memory=2**30)
VIDEO, EXTRA, HIDDEN = (6, 3, 2), 4, 5

_rng = np.random.default_rng(0)
FRAME = _rng.normal(size=(6, HIDDEN)).astype("float32") / 2
HEAD = _rng.normal(size=(6 * HIDDEN + EXTRA, 2)).astype("float32") / 4


def batch(rows, shape=VIDEO, extra=None, seed=1):
    rng = np.random.default_rng(seed)
    args = (rng.normal(size=(rows, extra)).astype("float32"),) if extra else ()
    return Batch(rng.normal(size=(rows, *shape)).astype("float32"), args, {})


def prepared(model, inputs, **options):
    return prepare(Model(model, **options), inputs.take([0, 1]))


def call(runner, inputs):
    with runner.within_share():
        return runner(inputs)


def run(model, inputs, **options):
    return prepared(model, inputs, **options).runner(SHARE)(inputs)[:, 0]


def in_numpy(video, month):
    hidden = np.tanh(video.reshape(len(video), 6, 6) @ FRAME)
    return np.hstack([hidden.reshape(len(video), -1), month]) @ HEAD


def in_keras(keras, rows=None):
    layers = keras.layers
    video = keras.Input(VIDEO, batch_size=rows, name="video")
    month = keras.Input((EXTRA,), batch_size=rows, name="month")
    hidden = layers.TimeDistributed(layers.Dense(HIDDEN, "tanh", use_bias=False))(
        layers.Reshape((6, 6))(video)
    )
    joined = layers.Concatenate()([layers.Flatten()(layers.Dropout(0.5)(hidden)), month])
    model = keras.Model([video, month], layers.Dense(2, use_bias=False)(joined))
    model.set_weights([FRAME, HEAD])
    return model


def in_torch(torch):
    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.frame = torch.nn.Parameter(torch.tensor(FRAME))
            self.head = torch.nn.Parameter(torch.tensor(HEAD))
            self.dropout = torch.nn.Dropout(0.5)

        def forward(self, video, month):
            hidden = self.dropout(torch.tanh(video.flatten(2) @ self.frame))
            return torch.cat([hidden.flatten(1), month], dim=1) @ self.head

    return Network()


def in_onnx(onnx, rows="rows"):
    node, real = onnx.helper.make_node, onnx.TensorProto.FLOAT
    declare = onnx.helper.make_tensor_value_info
    constants = {"frame": FRAME, "head": HEAD, "flat": np.array([0, 6, 6])}
    graph = onnx.helper.make_graph(
        [
            node("Reshape", ["video", "flat"], ["a"]),
            node("MatMul", ["a", "frame"], ["b"]),
            node("Tanh", ["b"], ["c"]),
            node("Flatten", ["c"], ["d"]),
            node("Concat", ["d", "month"], ["e"], axis=1),
            node("MatMul", ["e", "head"], ["level"]),
        ],
        "network",
        [declare("video", real, [rows, *VIDEO]), declare("month", real, [rows, EXTRA])],
        [declare("level", real, [rows, 2])],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return onnx.helper.make_model(
        graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )


def _saved(save, path):
    save(str(path))
    return path


def _saved_model(need, folder):
    model = in_keras(need("keras"))
    return _saved(lambda path: model.export(path, verbose=False), folder / "saved")


def _torch_script(need, folder):
    torch = need("torch")
    example = tuple(map(torch.tensor, batch(2, extra=EXTRA).arrays))
    return _saved(torch.jit.trace(in_torch(torch).eval(), example).save, folder / "script.pt")


def _torch_export(need, folder):
    torch = need("torch")
    example = tuple(map(torch.tensor, batch(4, extra=EXTRA).arrays))
    program = torch.export.export(in_torch(torch).eval(), example)
    return _saved(lambda path: torch.export.save(program, path), folder / "program.pt2")


def _onnx_file(need, folder):
    need("onnxruntime")
    onnx = need("onnx")
    apart = {"save_as_external_data": True, "location": "net.onnx.data", "size_threshold": 64}
    return _saved(lambda path: onnx.save(in_onnx(onnx), path, **apart), folder / "net.onnx")


def _onnx_session(need, folder):
    content = in_onnx(need("onnx"), rows=4).SerializeToString()
    return need("onnxruntime").InferenceSession(content, providers=["CPUExecutionProvider"])


def _signature(need, folder):
    loaded = need("tensorflow").saved_model.load(_saved_model(need, folder))
    loaded.signatures["serving_default"].owner = loaded
    return loaded.signatures["serving_default"]


BUILDERS = {
    "keras3": lambda need, folder: in_keras(need("keras")),
    "keras3 fixed batch": lambda need, folder: in_keras(need("keras"), rows=4),
    "keras3 file": lambda need, folder: _saved(in_keras(need("keras")).save, folder / "a.keras"),
    "keras2": lambda need, folder: in_keras(need("tf_keras")),
    "keras2 file": lambda need, folder: _saved(in_keras(need("tf_keras")).save, folder / "a.keras"),
    "saved model": _saved_model,
    "signature": _signature,
    "torch": lambda need, folder: in_torch(need("torch")),
    "torch script": _torch_script,
    "torch export": _torch_export,
    "onnx file": _onnx_file,
    "onnx fixed batch": _onnx_session,
}
