"""The file in which the tuner keeps its results; docs/tuning.md gives the format."""

import os
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import platformdirs
import pyopencl as cl
import yaml

from weftcl.core.configs import search_space
from weftcl.core.device_info import GPUTarget
from weftcl.core.errors import WeftError
from weftcl.core.tuning import Fact, Setting, Tuning
from weftcl.runtime.files import replacing

FORMAT = 1


class _UnusableError(Exception):
    pass


def tuning_path() -> Path:
    default = platformdirs.user_config_path("weftcl") / "tuning.yaml"
    return Path(os.environ.get("WEFTCL_TUNING") or default).expanduser()


def device_key(device: cl.Device, target: GPUTarget) -> str:
    """Timings hold for one device under one driver, and the settings for one target."""
    units = f"{device.max_compute_units} units"
    return " | ".join((device.name.strip(), units, device.driver_version, target.name.lower()))


def load_tuning(key: str) -> Tuning:
    path = tuning_path()
    try:
        return _read(path).get(key, Tuning())
    except _UnusableError as error:
        warnings.warn(f"the tuning file {path} is ignored, as {error}", stacklevel=2)
        return Tuning()


def save_settings(key: str, settings: Iterable[Setting]) -> None:
    """Merge `settings` into what the file holds now, which another tuner may have added to."""
    from filelock import FileLock

    path = tuning_path().resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            devices = _read_or_set_aside(path)
            devices[key] = devices.get(key, Tuning()).with_settings(settings)
            with replacing(path) as draft:
                draft.write_text(_dumped(devices), encoding="utf-8")
    except OSError as error:
        raise WeftError(f"cannot write {path} ({error}): set WEFTCL_TUNING to another") from None


def _read_or_set_aside(path: Path) -> dict[str, Tuning]:
    try:
        return _read(path)
    except _UnusableError as error:
        if not path.is_file():
            raise OSError("it is not a file") from None
        kept = path.rename(path.with_name(f"{path.name}.{time.time_ns()}.unusable"))
        warnings.warn(f"the tuning file was moved to {kept}, as {error}", stacklevel=2)
        return {}


def _read(path: Path) -> dict[str, Tuning]:
    try:
        document = yaml.safe_load(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, RecursionError, ValueError, yaml.YAMLError) as error:
        raise _UnusableError(f"it cannot be read: {' '.join(str(error).split())}") from None
    if document is None:
        return {}
    if not isinstance(document, dict) or document.get("weftcl_tuning") != FORMAT:
        raise _UnusableError(f"it does not say `weftcl_tuning: {FORMAT}`")
    try:
        return {
            key: Tuning(tuple(_setting(**entry) for entry in entries))
            for key, entries in document["devices"].items()
        }
    except (AttributeError, KeyError, TypeError):
        raise _UnusableError("its devices are not lists of section, when and fields") from None


def _setting(section: str, when: dict[str, Any], fields: dict[str, Any]) -> Setting:
    """Values reach OpenCL source, so each is swapped for its equal in the search space."""
    if not all(isinstance(fact, Fact) for fact in when.values()):
        raise _UnusableError(f"a condition in {section!r} is not a single value")
    known = {}
    for name, value in fields.items():
        values = search_space().get(section, {}).get(name, [])
        if value not in values:
            raise _UnusableError(f"the value of {name!r} in {section!r} is not one of {values}")
        known[name] = values[values.index(value)]
    return Setting(section, when, known)


class _PlainDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _dumped(devices: dict[str, Tuning]) -> str:
    entries = {
        key: [
            {"section": s.section, "when": dict(s.when), "fields": dict(s.fields)}
            for s in tuning.settings
        ]
        for key, tuning in devices.items()
    }
    document = {"weftcl_tuning": FORMAT, "devices": entries}
    return yaml.dump(document, Dumper=_PlainDumper, sort_keys=False, default_flow_style=None)
