"""Label files: UTF-8 text with one class on each line."""

from pathlib import Path

from weftcl.core.errors import WeftError

_IMAGENET_CLASSES = 1000


def read_labels(path: Path, classes: int) -> tuple[str, ...]:
    """One label for each class. TensorFlow's ImageNet has an extra first one, the background."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise WeftError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise WeftError(f"cannot read the labels {path}: {error.strerror}") from None
    labels = tuple(line.strip() for line in text.rstrip().splitlines())
    if "" in labels:
        raise WeftError(
            f"line {labels.index('') + 1} of {path} is blank: remove it, or name its class"
        )
    if {len(labels), classes} == {_IMAGENET_CLASSES, _IMAGENET_CLASSES + 1}:
        return ("background", *labels)[-classes:]
    if len(labels) != classes:
        raise WeftError(
            f"{path} has {len(labels)} labels, but the model has {classes} classes: "
            "give the model's own label file, with one label on each line"
        )
    return labels
