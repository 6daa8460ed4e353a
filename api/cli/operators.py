"""The option --operators, which imports the modules that register a user's own operators."""

import importlib
import runpy
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from weftcl.core.errors import WeftError

C = TypeVar("C", bound=Callable[..., Any])


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        try:
            if module.endswith(".py"):
                runpy.run_path(module, run_name=Path(module).stem)
            else:
                importlib.import_module(module)
        except Exception as error:  # It is the user's code, so its place helps more than our stack.
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.name == "<module>"][-1:]
            place = "".join(f" (line {frame.lineno} of {frame.filename})" for frame in own)
            raise WeftError(
                f"cannot import the operators of {module}{place}: {type(error).__name__}: {error}"
            ) from None


def _imported(context: click.Context, option: object, modules: Sequence[str]) -> Sequence[str]:
    if not context.resilient_parsing:  # Completing a command in the shell runs nobody's code.
        _import(modules)
    return modules


def operators_option(*, expose_value: bool) -> Callable[[C], C]:
    return click.option(
        "--operators",
        metavar="MODULE",
        multiple=True,
        expose_value=expose_value,
        callback=_imported,
        help="A .py file or an installed module that calls register_operator. Repeatable.",
    )
