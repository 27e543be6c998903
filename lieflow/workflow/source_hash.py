"""Hashes of the source code that a job runs. Comments, docstrings and formatting do not count.

A root is a module (`lieflow.flow.model`), one function of a step module
(`lieflow.workflow.steps.symmetry:train_model`), or the absolute path of a notebook or template.
"""

import ast
import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from lieflow.errors import InputError
from lieflow.workflow.paths import PACKAGE_DIRECTORY

MAGIC = re.compile(r"^([ \t]*)([%!].*)", re.MULTILINE)  # IPython syntax that `ast` rejects


@dataclass(frozen=True)
class SourceHash:
    """The code that `roots` import, directly or not."""

    roots: tuple[str, ...]
    includes_plots: bool
    sources: tuple[str, ...]  # the roots and their imports
    syntax_hash: str  # identifies the code
    bytes_hash: str  # cheap to recompute; if it is unchanged, so is `syntax_hash`

    def is_current(self) -> bool:
        """Return whether the files on disk still have this hash."""
        return (
            _hash_bytes(self.sources) == self.bytes_hash
            or hash_source(self.roots, self.includes_plots).syntax_hash == self.syntax_hash
        )


@cache
def hash_source(roots: tuple[str, ...], includes_plots: bool) -> SourceHash:
    """Hash `roots` and every module of the package that they import, at any depth.

    Models and results can plot themselves, through modules whose names begin with `plot`. Those
    count only if `includes_plots`, so that editing a plot retrains nothing.

    Raises
    ------
    InputError
        If one of the files has a syntax error.
    """
    digests, pending = {}, list(roots)
    while pending:
        if (source := pending.pop()) not in digests:
            digests[source], imports = _analyze_source(source)
            pending += [name for name in imports if includes_plots or ".plot" not in name]
    sources = tuple(sorted(digests))
    syntax_hash = hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()
    return SourceHash(roots, includes_plots, sources, syntax_hash, _hash_bytes(sources))


def read_notebook_code(path: Path) -> str:
    """Return the code cells of a notebook. Running it by hand does not change them."""
    cells = json.loads(path.read_bytes())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


@cache
def _find_file(source: str) -> Path | None:
    if Path(source).is_absolute():
        return Path(source)
    path = PACKAGE_DIRECTORY.parent.joinpath(*source.partition(":")[0].split("."))
    if f"{path.name}.py" in _list_file_names(path.parent):
        return path.with_suffix(".py")
    return path / "__init__.py" if (path / "__init__.py").is_file() else None


@cache
def _list_file_names(directory: Path) -> set[str]:
    """Unlike `is_file`, a lookup in this set is case-sensitive on every file system."""
    return {path.name for path in directory.iterdir()} if directory.is_dir() else set()


@cache
def _read_bytes(source: str) -> bytes:
    path = _find_file(source)
    return path.read_bytes() if path else b""


def _hash_bytes(sources: tuple[str, ...]) -> str:
    return hashlib.sha256(b"\0".join(map(_read_bytes, sources))).hexdigest()


@cache
def _analyze_source(source: str) -> tuple[bytes, list[str]]:
    """Return the digest of one file without its comments, and the modules that it imports."""
    path, code = _find_file(source), _read_bytes(source)
    if path is None or path.suffix not in (".py", ".ipynb"):
        return hashlib.sha256(code).digest(), []
    if path.suffix == ".ipynb":
        code = MAGIC.sub(lambda m: f"{m[1]}magic({m[2]!r})", read_notebook_code(path)).encode()
    try:
        tree = ast.parse(code, path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error
    module, _, function = source.partition(":")
    if function:
        tree.body = [node for node in tree.body if not _is_other_step(node, function)]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    # Importing a module runs its packages too. The top one only exports names, lazily.
    parent = module.rpartition(".")[0]
    imports = [parent] if path.suffix == ".py" and "." in parent else []
    for node in ast.walk(tree):
        imports += _list_imported_modules(node, package)
        for field in ("body", "orelse"):
            if isinstance(statements := getattr(node, field, None), list):
                setattr(node, field, [item for item in statements if not _is_docstring(item)])
    return hashlib.sha256(ast.unparse(tree).encode()).digest(), imports


def _is_other_step(node: ast.stmt, function: str) -> bool:
    return isinstance(node, ast.FunctionDef) and node.name != function and node.name[0] != "_"


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _list_imported_modules(node: ast.AST, package: str) -> list[str]:
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        parent = resolve_name("." * node.level + (node.module or ""), package)
        members = [f"{parent}.{alias.name}" for alias in node.names]
        names = [member if _find_file(member) else parent for member in members]
    return [name for name in names if name.split(".")[0] == "lieflow" and _find_file(name)]
