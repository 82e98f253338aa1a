"""List the code and project files of a published repository, each by its relative path there."""

import ast
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fakenews.inference.registry import get_bundled_directory, list_directory_files

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# The search path imports this on demand. It needs the table and document readers, which an endpoint does not install.
_EXCLUDED_FROM_ENDPOINT = "fakenews.factchecks.ingestion"


def read_pyproject() -> dict[str, Any]:
    """Return the parsed pyproject.toml of this package."""
    return tomllib.loads((get_bundled_directory() / "pyproject.toml").read_text(encoding="utf-8"))


def _list_files(directory: Path, root: Path) -> dict[str, Path]:
    """Return the files under `directory` by their path relative to `root`, without hidden files and bytecode."""
    return {
        path.relative_to(root).as_posix(): path
        for path in directory.rglob("*")
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(root).parts)
    }


def list_package_files() -> dict[str, Path]:
    """Return all modules and data files of the package, without the project files that a wheel bundles."""
    files = _list_files(_PACKAGE_DIRECTORY, _PACKAGE_DIRECTORY.parent)
    return {name: path for name, path in files.items() if not name.startswith("fakenews/bundled/")}


def _iter_imported_names(node: ast.AST) -> Iterator[str]:
    """Yield the dotted names that `node` can import at run time, at module level or in functions."""
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=module, names=aliases):
            yield from (f"{module}.{alias.name}" for alias in aliases)
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _iter_imported_names(child)


def list_endpoint_files() -> dict[str, Path]:
    """Return the modules that handler.py can import, directly or not, and the data files of their packages."""
    package_files = list_package_files()
    # The registry imports backends by name, so no import statement leads to them.
    pending_names = [
        ".".join(Path(name).with_suffix("").parts) for name in package_files if name.startswith("fakenews/backends/")
    ]
    pending_names += _iter_imported_names(ast.parse((get_bundled_directory() / "handler.py").read_bytes()))
    modules: dict[str, Path] = {}
    while pending_names:
        dotted_name = pending_names.pop()
        if f"{dotted_name}.".startswith(f"{_EXCLUDED_FROM_ENDPOINT}."):
            continue
        if "." in dotted_name:  # the parent is a package, or the module that defines the name
            pending_names.append(dotted_name.rpartition(".")[0])
        stem = dotted_name.replace(".", "/")
        for name in {f"{stem}.py", f"{stem}/__init__.py"} & (package_files.keys() - modules.keys()):
            modules[name] = package_files[name]
            pending_names += _iter_imported_names(ast.parse(modules[name].read_bytes()))

    def is_endpoint_data(path: Path) -> bool:
        package = next(parent for parent in path.parents if (parent / "__init__.py").is_file())
        return path.suffix != ".py" and package / "__init__.py" in modules.values()

    return modules | {name: path for name, path in package_files.items() if is_endpoint_data(path)}


def list_project_files() -> dict[str, Path]:
    """Return the files that a wheel bundles beside the package: the shipped models, build files and manual.

    A file in docs/ other than a page is included only if a page names it, which excludes the user's own outputs.
    """
    root = get_bundled_directory()
    files: dict[str, Path] = {}
    for name in read_pyproject()["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]:
        if (root / name / "config.json").is_file():
            files |= {f"{name}/{file_name}": path for file_name, path in list_directory_files(root / name).items()}
        else:
            files |= _list_files(root / name, root) if (root / name).is_dir() else {name: root / name}
    manual = "\n".join(path.read_text(encoding="utf-8") for path in files.values() if path.suffix == ".md")
    return {
        name: path
        for name, path in files.items()
        if not name.startswith("docs/") or path.suffix == ".md" or name.removeprefix("docs/") in manual
    }
