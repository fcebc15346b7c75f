"""Imports point one way, and a subpackage's private modules are its own."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import hetnet_omics

PACKAGE = Path(hetnet_omics.__file__).parent
# A part may import only those on later lines.
LAYERS = [
    {"cli"},
    {"report"},
    {"pl"},
    {"tl"},
    {"datasets"},
    {"pp", "io"},
    {"get"},
    {"_colors", "_disclosure"},
    {"_consistency"},
    {"_cohort"},
    {"_parsing"},
    {"_genes", "_schema", "_stats"},
    {"_download", "_text"},
    {"_atomic", "_memo", "_registry", "_slots", "_workers", "model"},
    {"_garbage"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
FORBIDDEN_LIBRARIES = {"model": {"anndata", "matplotlib", "pandas"}, "_stats": {"anndata", "matplotlib"}}


def list_imports():
    """Each file, the part that it belongs to, and the dotted name of each thing that it imports."""
    for path in sorted(PACKAGE.rglob("*.py*")):
        names = path.relative_to(PACKAGE).with_suffix("").parts
        if path.suffix not in (".py", ".pyi") or names == ("__init__",):
            continue
        package = ".".join([PACKAGE.name, *names[:-1]])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (("/".join(names), names[0], alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (("/".join(names), names[0], f"{module}.{alias.name}") for alias in node.names)


def list_imports_between_parts():
    for file, part, name in list_imports():
        top, *below = name.split(".")
        if top == PACKAGE.name and below and below[0] != part:
            yield file, part, below


def test_imports_point_down_the_layers():
    crossings = list(list_imports_between_parts())
    assert crossings
    upward = [(file, below[0]) for file, part, below in crossings if LEVELS[below[0]] <= LEVELS[part]]
    assert upward == []


def test_no_part_imports_what_is_private_to_another():
    private = [
        (file, ".".join(below))
        for file, _, below in list_imports_between_parts()
        if any(name.startswith("_") for name in below[1:])
    ]
    assert private == []


def test_the_model_takes_arrays_and_the_statistics_take_frames():
    forbidden = [
        (file, name)
        for file, part, name in list_imports()
        if name.split(".")[0] in FORBIDDEN_LIBRARIES.get(part, ())
    ]
    assert forbidden == []
