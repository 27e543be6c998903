"""Running a notebook through papermill."""

import tempfile
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from lieflow.errors import get_option
from lieflow.io import write_atomically
from lieflow.workflow import fork_server
from lieflow.workflow.paths import PROJECT_DIRECTORY


def execute_notebook(name: str, parameters: dict[str, Any], output_file: Path) -> None:
    """Run `notebooks/NAME.ipynb` in this Python, and write the executed copy to `output_file`.

    Raises
    ------
    InputError
        If the notebook does not declare one of `parameters`, of which papermill only warns.
    """
    path = PROJECT_DIRECTORY / "notebooks" / f"{name}.ipynb"
    declared = papermill.inspect_notebook(path)
    for parameter in parameters:
        get_option(declared, parameter, f"parameter of {path.name}:")
    # The user's temporary directory may have a path that is too long for a socket.
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as socket_directory,
        write_atomically(output_file) as temporary_path,
    ):
        papermill.execute_notebook(
            path,
            temporary_path,
            parameters,
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            shutdown_kernel="immediate",
            kernel_manager_class=_create_kernel_class(f"{socket_directory}/kernel"),
        )


def _create_kernel_class(socket_path: str) -> type[AsyncKernelManager]:
    class Kernel(AsyncKernelManager):
        def __init__(self, **settings: Any) -> None:
            # With no directories to search, `python3` is this Python and not a registered kernel.
            specs = KernelSpecManager(kernel_dirs=[])
            # Parallel kernels would race for TCP ports.
            super().__init__(kernel_spec_manager=specs, transport="ipc", ip=socket_path, **settings)

        def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
            # The server has imported matplotlib, so the kernel cannot set its backend by default.
            options = ["--matplotlib=inline", "-f", self.connection_file, *(extra_arguments or [])]
            return [*fork_server.get_command("ipykernel"), *options]

    return Kernel
