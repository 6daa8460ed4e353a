"""An operator of your own: Snake, x + sin(alpha * x)^2 / (alpha + epsilon), by channel."""

import numpy as np

import weftcl
from weftcl.core import Kernel, PaddingSize, TensorInfo, Window
from weftcl.graph import InputLayer, OutputLayer, Stream

SOURCE = """\
kernel void snake(TENSOR(T, src), TENSOR(T, alpha), TENSOR(T, dst), const float epsilon,
                  const Window window) {
    if (!in_window(window, get_global_id(0)))
        return;
    const int4 step = window_step(window, get_global_id(0));
    const int channel = step.x * LANES;
    const FLOATS(LANES) x = READ(T, LANES, AT(src, step.z, step.y, channel));
    const FLOATS(LANES) a = READ(T, LANES, AT(alpha, 0, 0, channel));
    const FLOATS(LANES) wave = sin(a * x);
    WRITE(T, LANES, x + wave * wave / (a + epsilon), AT(dst, step.z, step.y, channel));
}
"""


class SnakeKernel(Kernel):
    entry = "snake"
    source = SOURCE

    def __init__(self, device, src, alpha, dst, *, epsilon=1e-9):
        planes, rows, channels = src.matrix_shape
        if alpha.shape != (channels,) or alpha.data_type is not src.data_type:
            raise weftcl.ConfigurationError(f"alpha is {alpha}, but src is {src}")
        dst.expect(src.like())
        # Four channels at a time, if every row can be padded to a multiple of four.
        spare = PaddingSize(right=-channels % 4)
        if not spare or all(info.request_padding(spare) for info in (alpha, src, dst)):
            self.lanes, self.spill = 4, spare
        else:
            self.lanes = 1
        self.epsilon, self.flops = float(epsilon), 6 * src.size
        window = Window.over((channels, self.lanes), (rows, 1), (planes, 1))
        super().__init__(device, window, [src, alpha], dst)

    def defines(self):
        return {"T": self.output.data_type, "LANES": self.lanes}

    def arguments(self):
        return [*self.inputs, self.output, self.epsilon]


def reference(x, alpha, *, epsilon):
    return x + np.sin(alpha * x) ** 2 / (alpha + epsilon)


snake = weftcl.register_operator(
    SnakeKernel,
    reference,
    data_types=["f32", "f16"],
    channels_last=True,
    onnx=("com.example", "Snake"),
    cases=[{"src": (2, 3, 5, 7), "alpha": np.linspace(0.5, 2, 7), "epsilon": 0.25}],
)

if __name__ == "__main__":
    print(snake.check().message or "Snake agrees with its reference on padded, guarded tensors.")
    stream = Stream("demo") << InputLayer(TensorInfo((1, 8, 8, 4)))
    stream << snake.layer([0.5, 1, 2, 4], epsilon=1e-3) << OutputLayer()
    print(stream.finalize()(np.ones((1, 8, 8, 4), np.float32))[0, 0, 0])
