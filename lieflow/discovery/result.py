"""`Symmetry`, the result of `discover`: its text, figure, files and augmentation."""

import base64
import html
import io
import json
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lieflow.discovery.algebra.summary import format_algebra_summary
from lieflow.discovery.objects.summary import format_object_summary
from lieflow.discovery.record import DEFAULT_SCALE, SymmetryRecord, Verdict
from lieflow.discovery.summary import format_summary
from lieflow.errors import InputError
from lieflow.io import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch import nn

    from lieflow.discovery.augmentation import Augmentation, GroupAverage

FORMAT = 2
RECORD_NAME, FIGURE_NAME = "symmetry.json", "symmetry.png"
ARRAY_KEYS = ("axis", "centre", "components", "generators", "lie_algebra")
OBJECT_KEYS = ("tolerance", "looser_group", "looser_tolerance", "object")
ALGEBRA_KEYS = ("label_kind", "frame")
ALGEBRA_METHODS = ("predictor_null_space", "moment_null_space")


class Symmetry(SymmetryRecord):
    """A named group in the data's frame, with its verdict and evidence.

    An element g moves a point x to `centre + g @ (x - centre)`. `docs/discovery.md` describes the
    attributes, which are the keys of `symmetry.json`.
    """

    def augmentation(self, scale: float = DEFAULT_SCALE) -> Augmentation:
        """Return a torch module that moves each cloud by an element from `sample` with `scale`."""
        from lieflow.discovery.augmentation import Augmentation

        return Augmentation(self, scale)

    def average(
        self, network: nn.Module, output_kind: str = "scalar", count: int | None = None
    ) -> GroupAverage:
        """Return a torch module that averages `network` over the group, and can be trained.

        Parameters
        ----------
        network
            Maps (n, points, d) clouds to (n, ...) outputs.
        output_kind
            "scalar" for an invariant output. "vector" and "tensor" make outputs of shape (..., d)
            and (..., d, d) equivariant.
        count
            For a continuous group, as in `discretize`.

        Raises
        ------
        InputError
            If `output_kind` or `count` is invalid.
        """
        from lieflow.discovery.augmentation import GroupAverage

        return GroupAverage(self, network, output_kind, count)

    def figure(self) -> Figure:
        """Return a matplotlib figure of the evidence."""
        from lieflow.discovery.algebra.plot import create_algebra_figure
        from lieflow.discovery.objects.plot import create_object_figure
        from lieflow.discovery.plot import create_figure

        if self.method in ALGEBRA_METHODS:
            return create_algebra_figure(self)
        return create_figure(self) if self.object is None else create_object_figure(self)

    def save(self, directory: Path | str) -> None:
        """Write `symmetry.json` and `symmetry.png` in `directory`. A failure changes neither."""
        with (
            write_atomically(Path(directory, RECORD_NAME)) as record_path,
            write_atomically(Path(directory, FIGURE_NAME)) as figure_path,
        ):
            record_path.write_text(self.to_json(), encoding="utf-8")
            figure_path.write_bytes(self._repr_png_())

    def to_json(self) -> str:
        """Return the text of `symmetry.json`."""
        keys = ["group", "order", "verdict", "hypothesis", "elements", *ARRAY_KEYS, "evidence"]
        if any(getattr(self, key) is not None for key in OBJECT_KEYS):
            keys += OBJECT_KEYS
        keys += ["method"] if self.method else []
        # A reader of format 1 would take any three generators for rotations.
        is_algebra = self.method in ALGEBRA_METHODS
        keys += ALGEBRA_KEYS if is_algebra else ()
        record = {"format": FORMAT if is_algebra else 1} | {key: getattr(self, key) for key in keys}
        lines = [
            f'  "{key}": {json.dumps(value, default=lambda array: array.tolist(), allow_nan=False)}'
            for key, value in record.items()
        ]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a `symmetry.json`, or the one in the directory `path`.

        Raises
        ------
        InputError
            If the file is malformed or has a newer format.
        """
        path = Path(path, RECORD_NAME) if Path(path).is_dir() else Path(path)
        try:
            record: dict[str, Any] = dict.fromkeys([*OBJECT_KEYS, *ALGEBRA_KEYS, "method"])
            record |= json.loads(path.read_bytes())
            if (file_format := record["format"]) in (1, FORMAT):
                record["verdict"] = Verdict(record["verdict"])
                for key in (*ARRAY_KEYS, "frame"):
                    record[key] = None if record[key] is None else np.array(record[key], float)
                for key in ("generators", "lie_algebra"):  # JSON keeps no shape for an empty list
                    record[key] = record[key].reshape(-1, *record["components"].shape[1:])
                return cls(**{field.name: record[field.name] for field in fields(cls)})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a complete symmetry.json: {error!r}.") from error
        raise InputError(
            f"{path} has format {file_format!r}, not 1 or {FORMAT}. Upgrade lieflow to read it."
        )

    def __str__(self) -> str:
        if self.method in ALGEBRA_METHODS:
            return format_algebra_summary(self)
        return format_summary(self) if self.object is None else format_object_summary(self)

    def __repr__(self) -> str:
        return f"<Symmetry {self.group}, {self.verdict}>"

    def _repr_png_(self) -> bytes:
        self.figure().savefig(buffer := io.BytesIO(), format="png", dpi=180)
        return buffer.getvalue()

    def _repr_html_(self) -> str:
        image = base64.b64encode(self._repr_png_()).decode()
        return (
            f"<pre>{html.escape(str(self))}</pre>"
            f'<img width="800" alt="The evidence" src="data:image/png;base64,{image}">'
        )
