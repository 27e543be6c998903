"""Reading the YAML files of the workflow, and merging them in order of precedence."""

from collections.abc import Mapping
from functools import reduce
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from lieflow.config.base import RawConfig, merge_config, parse_settings
from lieflow.config.sweeps import expand_sweeps
from lieflow.config.symmetry import BUILTIN_METHODS
from lieflow.config.workflow import WorkflowConfig
from lieflow.errors import InputError, get_option


def read_yaml(path: Path) -> RawConfig:
    """Return the mapping in a YAML file.

    Raises
    ------
    InputError
        If the file is not valid YAML, repeats a key, or is not a mapping.
    """
    try:
        contents = YAML(typ="safe").load(path.read_bytes())  # PyYAML accepts a duplicate key
    except YAMLError as error:
        raise InputError(
            f"{path} is not valid YAML: {error}\n"
            "Indentation and the gap after a colon must be spaces, not tabs or no-break spaces."
        ) from error
    if not isinstance(contents, dict | None):
        raise InputError(f"{path} must hold `key: value` lines, with a space after each colon.")
    return contents or {}


def format_yaml(value: object) -> str:
    """Return JSON-like `value` as YAML, with the innermost collections on one line."""
    yaml, stream = YAML(typ="safe"), StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(value, stream)
    return stream.getvalue()


def load_config(
    project_directory: Path, overrides: Mapping[str, Any], local_file: Path | None = None
) -> WorkflowConfig:
    """Merge and validate the workflow's config.

    Later sources take precedence: the library's methods, `workflow/config/`, the project's
    `config.yaml`, `local_file`, the preset, and `overrides`. A `presets` key in any source extends
    the presets, and applies over the rest of that source.

    Parameters
    ----------
    project_directory
        The directory of the Snakefile.
    overrides
        What `--configfile` and `--config` give.
    local_file
        A further YAML file, which need not exist.

    Raises
    ------
    InputError
        If a file is malformed, a key is unknown or a value is invalid.
    """
    paths = [
        *sorted(project_directory.glob("workflow/config/*.yaml")),
        project_directory / "config.yaml",
    ]
    if local_file and local_file.exists() and not local_file.samefile(paths[-1]):
        paths.append(local_file)
    base = reduce(merge_config, map(read_yaml, paths), {"methods": BUILTIN_METHODS})
    command_line = _parse_nulls(overrides)
    name = str(command_line.get("preset", base["preset"]))

    files = {path.stem: path for path in sorted(project_directory.glob("workflow/presets/*.yaml"))}
    base_presets, command_line_presets = _pop_presets(base), _pop_presets(command_line)
    get_option(files | base_presets | command_line_presets, name, "preset")
    layers = [
        read_yaml(files[name]) if name in files else {},
        base_presets.get(name, {}),
        command_line,
        command_line_presets.get(name, {}),
    ]
    return expand_sweeps(parse_settings(WorkflowConfig, reduce(merge_config, layers, base)))


def _pop_presets(config: RawConfig) -> RawConfig:
    presets = config.pop("presets", {})
    if not (isinstance(presets, dict) and all(isinstance(p, dict) for p in presets.values())):
        raise InputError(f"`presets` must map each name to its settings, but got {presets!r}.")
    return presets


def _parse_nulls(value: Any) -> Any:
    """Snakemake passes every scalar that is nested in `--config` as a string, `null` included."""
    if isinstance(value, Mapping):
        return {key: _parse_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_parse_nulls, value))
    return None if value == "null" else value
