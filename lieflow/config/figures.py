"""The `options` of a figure in the config, for each shipped notebook."""

from typing import Annotated, Literal

from pydantic import Field

from lieflow.config.base import Count, Number, RawConfig, Settings, parse_settings


class NoOptions(Settings):
    """The notebook has no options."""


class OrbitOptions(Settings):
    """`rows` labels the rows that the panels fill, in order."""

    rows: Annotated[list[str], Field(min_length=1)]


class ProgressionOptions(Settings):
    """`steps` is the number of time intervals between the first column and the last."""

    steps: Count = 10


class ScalarFlowOptions(Settings):
    """`view` selects the plot. For `posterior`, `classes` is the number of initial modes shown."""

    view: Literal["one_path", "posterior", "grid", "paths", "phases"]
    classes: Count = 2


class ScheduleDensityOptions(Settings):
    """`powers` lists the exponents p of the densities p t^(p - 1)."""

    powers: Annotated[list[Annotated[Number, Field(ge=1)]], Field(min_length=1)]


FIGURE_OPTIONS: dict[str, type[Settings]] = {
    "angles": NoOptions,
    "datasets": NoOptions,
    "headings": NoOptions,
    "mollweide": NoOptions,
    "orbits": OrbitOptions,
    "progression": ProgressionOptions,
    "rlf_displacement": NoOptions,
    "rlf_misalignment": NoOptions,
    "rlf_samples": NoOptions,
    "robustness": NoOptions,
    "scalar_flow": ScalarFlowOptions,
    "schedule_densities": ScheduleDensityOptions,
    "schedules": NoOptions,
    "trajectories": NoOptions,
}


def parse_figure_options(
    notebook: str, options: RawConfig, location: str = "options"
) -> Settings | RawConfig:
    """Validate the `options` of a figure that `notebook` plots.

    Parameters
    ----------
    notebook
        The notebook's name, without a suffix.
    options
        The figure's `options` in the config.
    location
        The dotted key of `options`, for error messages.

    Returns
    -------
    Settings or dict
        The typed options, or `options` unchanged if the notebook is the user's.

    Raises
    ------
    InputError
        If a key is unknown or missing, or a value is invalid.
    """
    if notebook not in FIGURE_OPTIONS:
        return options
    return parse_settings(FIGURE_OPTIONS[notebook], options, location)
