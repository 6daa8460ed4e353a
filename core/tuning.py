"""A user's own choices, which apply after the shipped configs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

Fact = bool | int | float | str


@dataclass(frozen=True)
class Setting:
    """Fields of one config section, for the layers that have all the facts in `when`."""

    section: str
    when: Mapping[str, Fact]
    fields: Mapping[str, Any]

    def applies(self, section: str, facts: Mapping[str, Fact]) -> bool:
        return section == self.section and self.when.items() <= facts.items()


@dataclass(frozen=True, eq=False)
class Tuning:
    settings: tuple[Setting, ...] = ()
    """A later one overrides an earlier one."""
    log: list[Setting] | None = field(default=None, repr=False)
    """If given, it collects every choice made, with all its facts and fields."""

    def apply(self, section: str, facts: Mapping[str, Fact], fields: dict[str, Any]) -> None:
        for setting in self.settings:
            if setting.applies(section, facts):
                fields.update(setting.fields)
        if self.log is not None:
            self.log.append(Setting(section, facts, dict(fields)))

    def with_settings(self, changes: Iterable[Setting]) -> "Tuning":
        """A copy in which `changes` come last, each merged with any setting for the same facts."""
        merged: dict[object, Setting] = {}
        for setting in (*self.settings, *changes):
            key = (setting.section, frozenset(setting.when.items()))
            earlier = merged.pop(key, setting)
            merged[key] = Setting(
                setting.section, setting.when, {**earlier.fields, **setting.fields}
            )
        return Tuning(tuple(merged.values()))
