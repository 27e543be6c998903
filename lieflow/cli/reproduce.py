"""`lieflow reproduce [TARGET...] [Snakemake's options]`: run the packaged workflow here."""

import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from lieflow.workflow.paths import PROJECT_DIRECTORY


def run(arguments: list[str]) -> NoReturn:
    """Replace this process by Snakemake. `--profile` also takes a packaged profile's name."""
    # A profile sets its own cores. Otherwise ours come first, so that the user's option wins.
    has_profile = any(argument.startswith("--profile") for argument in arguments)
    options = [] if has_profile else ["--cores", "all"]
    snakefile = ["--snakefile", str(PROJECT_DIRECTORY / "Snakefile")]
    python = [sys.executable, "-P", "-m", "snakemake"]
    os.execv(sys.executable, [*python, *options, *snakefile, *resolve_profiles(arguments)])


def resolve_profiles(arguments: list[str]) -> list[str]:
    """Replace each packaged profile's name by its path, unless a local directory has that name."""
    paths = {
        path.name: str(path)
        for path in (PROJECT_DIRECTORY / "workflow/profiles").iterdir()
        if not Path(path.name).is_dir()
    }
    inline_options = {f"--profile={name}": f"--profile={path}" for name, path in paths.items()}
    return [
        (paths if previous == "--profile" else inline_options).get(argument, argument)
        for previous, argument in pairwise(["", *arguments])
    ]
