"""Replacing a file whole, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from weftcl.core.errors import WeftError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block succeeds."""
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".weftcl-") as folder:
            draft = Path(folder, f"draft{path.suffix.lower()}")
            yield draft
            draft.replace(path)
    except OSError as error:
        reason = error.strerror or error
        raise WeftError(f"cannot write {path} ({reason}): choose another place") from None
