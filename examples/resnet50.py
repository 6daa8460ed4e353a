"""Load ResNet-50 by name and run a batch, from arrays to arrays."""

import numpy as np

import weftcl

model = weftcl.load("resnet50")
for note in model.notes:
    print(f"Note: {note}.")
print(f"{model} takes {model.inputs['image'].shape}, or another batch size")

images = np.random.default_rng(0).uniform(-1, 1, (2, 224, 224, 3))
for logits in model(images):
    print(f"{model.name} says class {logits.argmax()}")
