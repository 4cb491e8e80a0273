import ast
import doctest
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module
from itertools import takewhile
from operator import eq
from pathlib import Path
from pkgutil import resolve_name

import pytest
import torch
from matplotlib import pyplot as plt

import astro_nebula
from astro_nebula import DetectFlag, decode_flags, weights
from astro_nebula.exceptions import InputError, OutputExistsError
from astro_nebula.files import atomic_output

# A part may import only from the layers below it. Modules that are not listed are the lowest.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"demo", "review", "testing"},
    {"survey", "maps"},
    {"distances"},
    {"classification", "detection"},
    {"spectroscopy"},
    {"plotting", "catalogues"},
    {"images"},
    {"tables"},
]


def depth(part):
    return next((i for i, layer in enumerate(LAYERS) if part in layer), len(LAYERS))


def imports():
    """Yield each module's path below the package, with that of each name that it imports."""
    root = Path(astro_nebula.__file__).parent
    for path in root.rglob("*.py"):
        module = path.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("astro_nebula"):
                for name in node.names:
                    yield module, (*node.module.split(".")[1:], name.name)


def test_imports_point_down():
    upward = [
        (module, name)
        for module, name in imports()
        if name[0] != module[0] and depth(name[0]) <= min(depth(module[0]), len(LAYERS) - 1)
    ]
    assert upward == []


def test_no_modules_or_folders_import_each_other():
    graph = defaultdict(set)
    for module, name in imports():
        shared = takewhile(bool, map(eq, module, name, strict=False))
        level = 1 + len(list(shared))  # Where their paths part.
        graph[module[:level]].add(name[:level])
    order = list(TopologicalSorter(graph).static_order())  # A cycle raises, and is named.
    assert order.index(("detection", "prepare")) < order.index(("detection", "measure"))


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from astro_nebula.cli import main; main(['--help']);"
        "main(['train', '--help']);"
        "print({'numpy', 'astropy', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert result.stdout.endswith("set()\n")


def test_classifying_does_not_load_torch(tmp_path):
    code = (
        "import sys; from astro_nebula import maps, simulate_catalogue;"
        "from astro_nebula.cli import main;"
        "simulate_catalogue(9).write('in.csv'); main(['classify', 'in.csv', '-o', 'a.ecsv']);"
        "maps.simulate_galaxy(80, 3).write('in.fits'); main(['maps', 'in.fits', '-o', 'b.ecsv']);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def public_names():
    """Return each public object once, by the first path that exports it."""
    root, found = Path(astro_nebula.__file__).parent, {}
    for stub in sorted(root.rglob("__init__.pyi")):
        package = import_module(".".join(stub.relative_to(root.parent).parent.parts))
        for name in package.__all__:
            found.setdefault(getattr(package, name), f"{package.__name__}.{name}")
    return list(found.values())


@pytest.mark.parametrize("path", public_names())
def test_public_names_are_documented_and_their_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = resolve_name(path)
    assert public.__doc__
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for examples in doctest.DocTestFinder().find(public):
        runner.run(examples)
    plt.close("all")
    assert runner.failures == 0


def test_every_path_of_the_first_manual_still_imports():
    paths = (Path(__file__).parent / "stored" / "public_paths_0.1.txt").read_text().split()
    assert all(resolve_name(path) is not None for path in paths)


def test_flags_are_spelt_out():
    first, second = list(DetectFlag)[:2]
    assert decode_flags([0, first | second], DetectFlag) == [[], [first.name, second.name]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")

    def write_and_fail(**options):
        with atomic_output(path, **options) as scratch:
            scratch.write_text("half")
            raise RuntimeError

    with pytest.raises(OutputExistsError, match="--overwrite"):
        write_and_fail()
    with pytest.raises(RuntimeError):
        write_and_fail(overwrite=True)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_weights_of_another_kind_or_a_newer_format_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "w.safetensors"
    weights.save_weights(path, "nn", {"a": torch.ones(2)}, {"seed": 3})
    assert weights.load_weights(path, "nn").settings == {"seed": 3}
    with pytest.raises(InputError, match="'swin' are needed"):
        weights.load_weights(path, "swin")
    monkeypatch.setattr(weights, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="newer astro_nebula"):
        weights.load_weights(path, "nn")
