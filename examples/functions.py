"""Wire a convolution and a pooling by hand: configure, allocate, prepare, run."""

import numpy as np

from weftcl.core import (
    ActivationFunction,
    ActivationLayerInfo,
    PadStrideInfo,
    PoolingLayerInfo,
    PoolingType,
    TensorInfo,
)
from weftcl.runtime import CLConvolutionLayer, CLPoolingLayer, CLScheduler, CLTensor

random = np.random.default_rng(0)
scheduler = CLScheduler()

src = CLTensor(TensorInfo((1, 56, 56, 16)), scheduler=scheduler)
filters = random.standard_normal((32, 3, 3, 16), np.float32)
weights = CLTensor.from_numpy(filters, scheduler=scheduler)
features, dst = CLTensor(scheduler=scheduler), CLTensor(scheduler=scheduler)

# Configuring checks the arguments, fills in each empty info and may ask for tensor padding.
convolution, pooling = CLConvolutionLayer(), CLPoolingLayer()
halving = PadStrideInfo(stride_x=2, stride_y=2, pad_right=1, pad_bottom=1)
relu = ActivationLayerInfo(ActivationFunction.RELU)
convolution.configure(src, weights, None, features, halving, act_info=relu)
pooling.configure(features, dst, PoolingLayerInfo(PoolingType.AVG))

# So allocation comes after every configure.
for tensor in (src, features, dst):
    tensor.allocate()
scheduler.prepare(convolution, pooling)

image = random.standard_normal(src.info.shape, np.float32)
src.write(image)
convolution.run()
pooling.run()
result = dst.numpy()
print(
    f"{src.info.shape} -> {features.info.shape} -> {result.shape} on {scheduler.device_info.name}"
)
