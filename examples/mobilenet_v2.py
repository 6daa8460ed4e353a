"""Run MobileNet v2 through a plan, whose data stays on the device, and list its launches."""

import numpy as np

from weftcl.graph import mobilenet_v2

model = mobilenet_v2().finalize()
for note in model.notes:
    print(f"Note: {note}.")

plan = model.plan()
for launch in plan.launches:
    print(f"{launch.layer:24} {launch.kernel:24} {launch.global_size} by {launch.local_size}")
print(f"{plan.memory_bytes / 1e6:.1f} MB besides the weights")

image = plan.inputs["image"]
image.write(np.random.default_rng(0).uniform(-1, 1, image.info.shape))
plan.run()  # Returns at once; reading an output waits.
print(f"{model.name} says class {plan.outputs['logits'].numpy().argmax()}")
