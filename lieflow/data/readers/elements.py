"""Chemical elements from the labels that files give their atoms."""

import re

import gemmi
import numpy as np

from lieflow.data.point_clouds import encode_types


def parse_element(label: str) -> str | None:
    """Return the symbol for a label such as `Cl`, `CL`, `Cl2` or `17`, or None if it has none."""
    if label.isdecimal():
        return gemmi.Element(int(label)).name if 1 <= int(label) <= 118 else None
    match = re.fullmatch(r"([A-Za-z]{1,2})([\d_(:'-].*)?", label)
    return element.name if match and (element := gemmi.Element(match[1])).atomic_number else None


def encode_elements(labels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each label's index among the distinct elements, and their symbols.

    A label that names no element is a type of its own.
    """
    label_codes, names = encode_types(labels)
    codes, symbols = encode_types(np.array([parse_element(name) or name for name in names]))
    return codes[label_codes], symbols
