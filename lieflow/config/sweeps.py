"""A sweep is shorthand for one method or condition entry per value, and a table of them."""

from functools import reduce
from typing import Any

from lieflow.config.base import RawConfig, parse_settings
from lieflow.config.datasets import ConditionSettings
from lieflow.config.symmetry import MethodEntry
from lieflow.config.workflow import SweepEntry, TableEntry, WorkflowConfig
from lieflow.errors import InputError, get_option


def expand_sweeps(config: WorkflowConfig) -> WorkflowConfig:
    """Return `config` with the entries that each of its `sweeps` stands for.

    The entries of the sweep NAME are `NAME_VALUE`, or `NAME_INDEX` for a value that is not a word
    or a number. Its table is NAME.

    Raises
    ------
    InputError
        If a value is invalid for a condition, or one of those names is taken.
    """
    sections: dict[str, dict[str, Any]] = {
        section: dict(getattr(config, section)) for section in ("methods", "conditions", "tables")
    }
    for name, sweep in config.sweeps.items():
        key = "condition" if sweep.setting in ConditionSettings.model_fields else "method"
        columns = []
        for index, value in enumerate(sweep.values):
            is_word = str(value).replace(".", "").replace("-", "").replace("_", "").isalnum()
            entry_name = f"{name}_{value if is_word else index}"
            create_entry = _create_condition if key == "condition" else _create_method
            entry = create_entry(config, sweep, value, f"sweeps.{name}")
            _add_entry(sections, f"{key}s", entry_name, entry)
            columns.append({"label": f"{sweep.setting} = {value}", key: entry_name})
        runs = sweep.runs.model_dump(exclude_none=True)
        table = {
            "caption": f"W1 for {sweep.runs.target} on {{dataset}}, by {sweep.setting}.",
            "runs": runs,
            "columns": columns,
            "rows": [{"label": runs.get("method", "lieflow")}],
            "seeds": sweep.seeds,
        }
        _add_entry(sections, "tables", name, parse_settings(TableEntry, table, f"sweeps.{name}"))
    return config.model_copy(update=sections)


def _add_entry(sections: dict[str, dict[str, Any]], section: str, name: str, entry: object) -> None:
    if name in sections[section]:
        raise InputError(
            f"A sweep needs the name {name!r}, which is already under `{section}`. "
            "Rename the sweep, or remove a repeated value."
        )
    sections[section][name] = entry


def _create_condition(
    config: WorkflowConfig, sweep: SweepEntry, value: object, location: str
) -> ConditionSettings:
    base = get_option(config.conditions, sweep.runs.condition or "clean", "condition")
    return parse_settings(ConditionSettings, base.model_dump() | {sweep.setting: value}, location)


def _create_method(
    config: WorkflowConfig, sweep: SweepEntry, value: object, location: str
) -> MethodEntry:
    name = sweep.runs.method or "lieflow"
    base = get_option(config.methods, name, "method")
    *parents, leaf = sweep.setting.split(".")
    settings: RawConfig = reduce(lambda child, key: {key: child}, parents[::-1], {leaf: value})
    overriding_keys = {key for candidate in base.candidates or () for key in candidate}
    overriding_keys |= {"time_powers"} if sweep.runs.time_schedule else set()
    if overriding_keys & settings.keys():
        raise InputError(
            f"{location}: `candidates` or `time_schedule` would replace every value of "
            f"{sweep.setting!r}. Sweep a run that does not set it."
        )
    if parents == ["sampler"]:  # one trained model serves all values
        return MethodEntry(model=name, sampler=base.sampler | {leaf: value})
    return MethodEntry(like=name, settings=settings, sampler=base.sampler)
