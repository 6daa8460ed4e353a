"""The options that commands share. Their values go to `weftcl.load` as they are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from weftcl.cli.operators import operators_option
from weftcl.core.device_info import GPUTarget

C = TypeVar("C", bound=Callable[..., Any])

model_argument = click.argument("name", metavar="MODEL")
input_option = click.option(
    "--input",
    "input_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An .npy file, or an .npz file of arrays by name. By default, seeded random values.",
)
device_option = click.option(
    "--device",
    metavar="DEVICE",
    help="A number from `weftcl devices`, cpu, gpu, embedded, or a unique part of a name.",
)
target_option = click.option(
    "--target",
    type=click.Choice([target.name.lower() for target in GPUTarget], case_sensitive=False),
    help="Run another family's kernels on the device.",
)
dtype_option = click.option(
    "--dtype",
    type=click.Choice(["f32", "f16", "tf32"], case_sensitive=False),
    help="The type of the values inside the network; tf32 is f32, rounded for tensor cores. "
    "By default, the model's own.",
)
batch_option = click.option(
    "--batch",
    type=click.IntRange(1, 2**20),
    metavar="N",
    help="The batch size. By default, the model's own.",
)
specialize_option = click.option(
    "--specialize",
    is_flag=True,
    help="Compile the kernels for the exact shapes. They then run a little faster.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def model_options(command: C) -> C:
    """Adds the parameters device, target, dtype, batch and as_json."""
    command = operators_option(expose_value=False)(command)
    for option in (json_option, batch_option, dtype_option, target_option, device_option):
        command = option(command)
    return command
