"""The public surface, held against its listing in docs/public-api.txt."""

import ast
import dataclasses
import importlib
import inspect
import json
import re
from enum import Enum
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from weftcl.cli import device_report, main
from weftcl.cli.output import ExitStatus
from weftcl.core import ActivationLayerInfo, TensorInfo
from weftcl.graph import ConvolutionLayer, InputLayer, OutputLayer, ReshapeLayer, Stream
from weftcl.graph.networks import NETWORKS
from weftcl.runtime.tuning import tuner
from weftcl.runtime.tuning.profiler import Roofline

DOCS = Path(__file__).parents[3] / "docs"
MODULES = ("weftcl.core", "weftcl.runtime", "weftcl.graph", "weftcl", "weftcl.backend")
PROTOCOLS = {"__array__", "__bool__", "__call__", "__enter__", "__exit__", "__init__", "__lshift__"}
# Members without an underscore that only the library's own layers may use. An entry holds for
# subclasses too, and __init__ means that users get such objects but do not make them.
INTERNAL = {
    "ActivationLayerInfo": "parameters",
    "Branch": "graph tail",
    "CLScheduler": "bind bind_directly bind_plan build check_open compiles_at_launch described_as "
    "enqueue new_buffer release_on_close reporting shared",
    "CLTensor": "memory view",
    "Classifier": "batch inputs_for model predict prepare",
    "CustomOperator": "__init__",
    "DataLayout": "from_nhwc to_channels_last to_nhwc",
    "DataType": "cl_name is_float is_quantized itemsize label of",
    "Detection": "__init__",
    "DeviceInfo": "capabilities max_work_group_size max_work_item_sizes shares_host_memory "
    "multiplied_as specialize tf32 tuning vector_registers",
    "ElementwiseOperation": "arity compares",
    "Function": "allocate_on bind chain in_place named_outputs outputs planned_for",
    "GPUTarget": "from_name",
    "ImageInput": "array_shape frames_in mapping needed_shape",
    "Kernel": "bakes_window bytes_moved device give_way is_argument limit_work_group name "
    "tensors_written tile_label uses_tensor_cores window window_x",
    "Launch": "of sizes __init__ arguments instance as_phase tensors values",
    "Layer": "attach",
    "Model": "__init__ applied derived feeds graph optimized plan_for plan_graph runner_for "
    "source specialize submit_with workloads",
    "PaddingSize": "__bool__",
    "Plan": "__init__ apply bind_apart direct_link evaluate kernels launch_count lowered "
    "release tag",
    "PlannedLaunch": "__init__",
    "Prediction": "__init__",
    "PreparedModel": "__init__",
    "QuantizationInfo": "check_suits scales single_scale",
    "ReductionOperation": "finds_index",
    "Session": "__init__",
    "Status": "__init__",
    "Stream": "notes source",
    "SuppressionInfo": "results",
    "TensorInfo": "converted cross_plane_padding is_empty is_resizable lock_padding "
    "offset padded_shape "
    "row_stride strides total_bytes",
    "TensorSpec": "__init__ axis_names has_rank is_open",
    "TunedLayer": "__init__",
    "Window": "__init__ dimensions encode split steps x y z",
}
# The JSON objects whose keys are data, such as the names of a model's inputs.
KEYED_BY_NAME = {"files", "inputs", "outputs", "skip_reasons"}
WRONG_OPERATOR = """
import weftcl
from weftcl.core import Kernel, Window

class Idle(Kernel):
    entry, source = "idle", "kernel void idle(TENSOR(float, dst), Window window) {}"

    def __init__(self, device, src, dst):
        dst.expect(src.like())
        super().__init__(device, Window.over((1, 1)), [src], dst)

    def defines(self): return {}
    def arguments(self): return [self.output]

weftcl.register_operator(Idle, lambda x: x, cases=[{"src": (2,)}])
"""


def listed(section):
    text = (DOCS / "public-api.txt").read_text(encoding="utf-8")
    return text.partition(f"\n[{section}]\n")[2].partition("\n\n[")[0].splitlines()


def assert_listed(section, lines):
    gone = [f"  - {line}" for line in listed(section) if line not in lines]
    new = [f"  + {line}" for line in lines if line not in listed(section)]
    report = [f"[{section}] of docs/public-api.txt differs from the code."]
    if gone:
        report += ["Programs rely on these, which are gone or changed. Restore them:", *gone]
    if new:
        report += [
            "These are not listed. If they can be kept for good, describe them in the manual and "
            "list them; a line may be replaced only by one that accepts every old call. Otherwise "
            "hide them: leave them out of __all__, or give a member an underscore or a place in "
            f"INTERNAL, in {Path(__file__).name}:",
            *new,
        ]
    if gone or new:
        pytest.fail("\n".join(report), pytrace=False)


def spelled(value):
    """A default as source text, since an enum's repr depends on the version of Python."""
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, tuple):
        return f"({', '.join(map(spelled, value))}{',' * (len(value) == 1)})"
    if isinstance(value, ActivationLayerInfo) and not value.parameters:
        return f"ActivationLayerInfo({spelled(value.function)})"
    if dataclasses.is_dataclass(value) and value == type(value)():
        return f"{type(value).__name__}()"
    return repr(value)


def signature(function, hidden=()):
    class Text(str):
        __repr__ = str.__str__

    parameters = [
        p.replace(
            annotation=p.empty,
            default=p.empty if p.default is p.empty else Text(spelled(p.default)),
        )
        for p in inspect.signature(function).parameters.values()
        if p.name not in ("self", *hidden)
    ]
    return str(inspect.Signature(parameters))


def declared(cls):
    """The names that a class itself defines, annotates or sets on `self`."""
    attributes = {
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(cls)))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    }
    names = {*vars(cls), *inspect.get_annotations(cls), *attributes}
    return {name for name in names if name in PROTOCOLS or not name.startswith("_")}


def describe_class(name, cls, exported):
    family = [base for base in cls.__mro__ if base.__module__.startswith("weftcl")]
    parent = next((base for base in family[1:] if base in exported), None)
    hidden = {word for base in family for word in INTERNAL.get(base.__name__, "").split()}
    own = family[: family.index(parent)] if parent else family
    members = {member for base in own for member in declared(base)} - hidden
    call = ""
    if issubclass(cls, Enum):
        members = (members | set(cls.__members__)) - {"__init__"}
    elif "__init__" in members:
        # The arguments of a dataclass are its attributes.
        fields = set(getattr(cls, "__dataclass_fields__", ()))
        call = signature(cls.__init__, hidden & fields)
        members -= {"__init__", *fields}
    if call or parent or not members:
        yield f"{name}{call}" + (f" is a {parent.__name__}" if parent else "")
    for member in sorted(members):
        value = getattr(cls, member, None)
        is_method = inspect.isfunction(value) or inspect.ismethod(value)
        is_static = isinstance(
            inspect.getattr_static(cls, member, None), classmethod | staticmethod
        )
        yield f"{name}.{member}{signature(value) if is_method else ''}{' on the class' * is_static}"


def describe_module(name):
    homes = {}
    for module in map(importlib.import_module, MODULES):
        for each in module.__all__:
            homes.setdefault(getattr(module, each), module.__name__)
    module = importlib.import_module(name)
    for each in sorted(module.__all__):
        value = getattr(module, each)
        if homes[value] != name:
            yield f"{each} is {homes[value]}.{each}"
        elif inspect.isclass(value):
            yield from describe_class(each, value, homes)
        else:
            yield f"{each}{signature(value)}"


def describe_command(words, command):
    arguments = [p.metavar for p in command.params if isinstance(p, click.Argument)]
    yield " ".join([words, *arguments])
    for option in (p for p in command.params if isinstance(p, click.Option)):
        choices = getattr(option.type, "choices", None)
        value = [] if option.is_flag else ["|".join(choices or ["VALUE"])]
        has_default = value and isinstance(option.default, int | float | str)
        remarks = [f"(default {option.default})"] * bool(has_default)
        remarks += ["(repeatable)"] * option.multiple + ["(required)"] * option.required
        yield " ".join([words, *option.opts, *value, *remarks])
    for name, each in sorted(getattr(command, "commands", {}).items()):
        yield from describe_command(f"{words} {name}", each)


def key_paths(value, path=""):
    if isinstance(value, list):
        return {each for item in value for each in key_paths(item, f"{path}[]")} or {path}
    if not isinstance(value, dict):
        return {path}
    if path in KEYED_BY_NAME:
        value = {"NAME": next(iter(value.values()), None)}
    return {each for key, v in value.items() for each in key_paths(v, f"{path}.{key}".lstrip("."))}


@pytest.mark.parametrize("module", MODULES)
def test_names_and_signatures_are_as_listed(module):
    assert_listed(module, list(describe_module(module)))


def test_commands_flags_and_exit_statuses_are_as_listed():
    statuses = [f"exit {int(s)}: {s.name.lower().replace('_', ' ')}" for s in ExitStatus]
    assert_listed("command line", [*describe_command("weftcl", main), *statuses])


def test_json_keys_are_as_listed(tmp_path, monkeypatch, own_registrations):
    stream = Stream() << InputLayer(TensorInfo((1, 1, 1, 3)))
    stream << ConvolutionLayer(np.ones((4, 1, 1, 3))) << OutputLayer()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WEFTCL_TUNING", str(tmp_path / "tuning.yaml"))
    monkeypatch.setitem(NETWORKS, "tiny", lambda: stream)
    detector = Stream() << InputLayer(TensorInfo((1, 1, 1, 3)))
    detector << ConvolutionLayer(np.zeros((6, 1, 1, 3))) << ReshapeLayer((1, 1, 6)) << OutputLayer()
    monkeypatch.setitem(NETWORKS, "detector", lambda: detector)
    monkeypatch.setattr(tuner, "search_space", dict)
    monkeypatch.setattr(Roofline, "measure", lambda scheduler: Roofline(1e9, None, 1e9))
    monkeypatch.setattr(device_report, "_weftcl", lambda *arguments: (0, "{\n}", ""))
    Image.new("RGB", (2, 2)).save("photo.png")
    Path("wrong.py").write_text(WRONG_OPERATOR)
    calls = {
        "bench": "tiny --seconds 0",
        "classify": "photo.png --model tiny",
        "compile": "tiny",
        "detect": "photo.png --model detector --threshold 0",
        "devices": "",
        "export": "tiny out",
        "profile": "tiny",
        "report": "--model tiny",
        "run": "tiny --check",
        "tune": "tiny --budget 1e9",
        "validate": "--operators wrong.py",
        "validate --list": "--operators wrong.py",
    }
    assert main.commands.keys() <= calls.keys(), "add a call of the new command to this test"
    lines = []
    for command, arguments in calls.items():
        result = CliRunner().invoke(main, f"{command} {arguments} --json", catch_exceptions=False)
        assert result.exit_code == (command == "validate"), result.output
        lines += [f"{command}: {path}" for path in sorted(key_paths(json.loads(result.stdout)))]
    assert_listed("JSON keys", lines)


@pytest.mark.parametrize("section", [*MODULES, "command line", "JSON keys"])
def test_the_manual_mentions_all_that_is_listed(section):
    word = re.compile(r"(?:--)?\b[A-Za-z]\w*")
    manual = " ".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    # Quoted defaults, *args and the listing's own wording are no names.
    wording = r"'.*?'|\*+\w+|NAME|VALUE.*|\S+\|.*|exit \d.*"
    names = re.sub(wording, "", "\n".join(listed(section)))
    missing = set(word.findall(names)) - set(word.findall(manual))
    assert not missing, f"describe these in docs/: {sorted(missing)}"
