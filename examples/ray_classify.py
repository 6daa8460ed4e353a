"""Label a folder of photos with Ray Data, with the model loaded once in each actor.

pip install '.[ray]'
python ray_classify.py photos/ labels/ --model model.tflite --labels labels.txt --workers 4 --gpus

It writes JSON lines of path, label, score, error and worker. Ray starts locally, unless
RAY_ADDRESS names a cluster; every node then needs weftcl, and the same paths.
"""

import argparse
import os
from pathlib import Path

import ray

import weftcl


class Labeller:
    def __init__(self, model, labels, device):
        self.classifier = weftcl.Classifier(weftcl.load(model, device=device), labels=labels)

    def __call__(self, row):
        result = {
            "path": row["path"],
            "label": "",
            "score": 0.0,
            "error": "",
            "worker": os.getpid(),
        }
        try:
            ((best,),) = self.classifier([row["bytes"]], top=1)
        except weftcl.DeviceError:
            raise
        except weftcl.WeftError as error:  # One bad photo does not end the job.
            return result | {"error": str(error)}
        return result | {"label": best.label, "score": best.score}


def label_photos(folder, model, labels=None, *, workers=2, gpus=False):
    """Ray shows an actor only the GPU that it was given, so "gpu" is that actor's own."""
    photos = ray.data.read_binary_files(
        folder, include_paths=True, file_extensions=["jpg", "jpeg", "png", "webp", "bmp"]
    )
    return photos.map(
        Labeller,
        fn_constructor_args=(model, labels, "gpu" if gpus else "cpu"),
        compute=ray.data.ActorPoolStrategy(size=workers),
        # Half a CPU each leaves Ray room to read and write.
        **({"num_gpus": 1} if gpus else {"num_cpus": 0.5}),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Label a folder of photos with Ray Data.")
    parser.add_argument("photos", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default="hf:microsoft/resnet-50")
    parser.add_argument("--labels")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--gpus", action="store_true", help="give each worker a GPU")
    given = parser.parse_args()
    labelled = label_photos(
        str(given.photos), given.model, given.labels, workers=given.workers, gpus=given.gpus
    )
    labelled.write_json(str(given.output))
