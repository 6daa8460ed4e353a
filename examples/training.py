"""Train a convolution, a max pooling and a linear head to tell upright from level stripes."""

import numpy as np

from weftcl.core import PadStrideInfo, PoolingLayerInfo, PoolingType, TensorInfo
from weftcl.runtime import (
    CLConvolutionBackwardData,
    CLConvolutionBackwardWeights,
    CLConvolutionLayer,
    CLElementwise,
    CLPoolingBackward,
    CLPoolingLayer,
    CLScheduler,
    CLSoftmaxLayer,
    CLTensor,
)

BATCH, SIDE, FEATURES, RATE, STEPS = 32, 10, 8, 0.2, 60
random = np.random.default_rng(0)


def stripes() -> tuple[np.ndarray, np.ndarray]:
    """Noisy images, and their classes as one-hot vectors."""
    classes = random.integers(2, size=BATCH)
    level = np.sin(2 * np.arange(SIDE)[:, None] + random.uniform(0, 7, (BATCH, 1, 1))) * np.ones(
        SIDE
    )
    clean = np.where(classes[:, None, None], level, level.swapaxes(1, 2))
    return (clean + random.normal(0, 0.5, clean.shape))[..., None], np.eye(2)[classes, None, None]


def parameter(*shape: int) -> CLTensor:
    return CLTensor.from_numpy(0.1 * random.standard_normal(shape, np.float32))


def configured(kind, *arguments, **options):
    function = kind()
    function.configure(*arguments, **options)
    return function


images, labels = (
    CLTensor(TensorInfo((BATCH, SIDE, SIDE, 1))),
    CLTensor(TensorInfo((BATCH, 1, 1, 2))),
)
filters, biases, head = (
    parameter(FEATURES, 3, 3, 1),
    parameter(FEATURES),
    parameter(2, 4, 4, FEATURES),
)
features, pooled, logits, scores, grad_logits, grad_features = (CLTensor() for _ in range(6))
plain, halving = PadStrideInfo(), PadStrideInfo(stride_x=2, stride_y=2)
pooling = PoolingLayerInfo(PoolingType.MAX, 2, halving)

forward = [
    configured(CLConvolutionLayer, images, filters, biases, features, plain),
    configured(CLPoolingLayer, features, pooled, pooling),
    configured(CLConvolutionLayer, pooled, head, None, logits, plain),
    configured(CLSoftmaxLayer, logits, scores),
]
# With the weights as their own gradient's output, alpha and beta make a step of gradient descent.
descent = {"alpha": -RATE / BATCH, "beta": 1}
grad_pooled = CLTensor(pooled.info)
backward = [
    configured(CLElementwise, [scores, labels], grad_logits, "sub"),
    configured(CLConvolutionBackwardData, grad_logits, head, grad_pooled, plain),
    configured(CLConvolutionBackwardWeights, pooled, grad_logits, head, None, plain, **descent),
    configured(CLPoolingBackward, features, grad_pooled, grad_features, pooling),
    configured(
        CLConvolutionBackwardWeights, images, grad_features, filters, biases, plain, **descent
    ),
]

for tensor in (images, labels, features, pooled, logits, scores):
    tensor.allocate()
for tensor in (grad_logits, grad_pooled, grad_features):
    tensor.allocate()
CLScheduler.default().prepare(*forward, *backward)

losses = []
for step in range(STEPS):
    batch, truth = stripes()
    images.write(batch)
    labels.write(truth)
    for function in (*forward, *backward):
        function.run()
    losses.append(-np.log((scores.numpy() * truth).sum(-1)).mean())
    if step % 10 == 0 or step == STEPS - 1:
        print(f"step {step:2}: loss {losses[-1]:.4f}")
