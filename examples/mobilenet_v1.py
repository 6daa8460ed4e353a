"""Label a photo with MobileNet v1, built with Stream and given a TFLite file's weights.

    python examples/mobilenet_v1.py mobilenet_v1_0.75_192_quant.tflite parrot.jpg

Without arguments, it runs seeded weights on a grey image.
"""

import sys

import numpy as np
from PIL import Image

from weftcl.graph import mobilenet_v1

WIDTH, SIZE = 0.75, 192

weights, photo_path = sys.argv[1:] or (None, None)
model = mobilenet_v1(WIDTH, SIZE, weights).finalize()
for note in model.notes:
    print(f"Note: {note}.")

photo = Image.open(photo_path) if photo_path else Image.new("RGB", (SIZE, SIZE), "grey")
pixels = np.asarray(photo.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BILINEAR))
logits = model(pixels[None] / 127.5 - 1)
print(f"{model.name} says class {logits.argmax()}")
