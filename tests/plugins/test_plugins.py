import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from astro_nebula import classify, detect, plugins
from astro_nebula.classification.simulate import simulate_catalogue
from astro_nebula.detection.simulate import simulate_field
from astro_nebula.exceptions import BackendError, InputError
from astro_nebula.plugins import CLASSIFIERS, DETECTORS, backend_names, create_backend
from astro_nebula.testing import check_classifier, check_detector

EXAMPLE = Path(__file__).parents[2] / "examples" / "nebula_example"


@pytest.fixture
def put_on_path(monkeypatch):
    def put(folder):
        monkeypatch.syspath_prepend(folder)
        plugins._registered.cache_clear()

    yield put
    plugins._registered.cache_clear()


@pytest.fixture
def plugin(tmp_path, put_on_path):
    """Lay out a distribution of one module, as an installer would."""

    def install(module, source, group, name):
        (tmp_path / f"{module}.py").write_text(source)
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}:Backend\n")
        put_on_path(tmp_path)

    return install


def test_the_example_installs_and_works(tmp_path, put_on_path, cli):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")  # Building litters the folder.
    flags = "--quiet --no-index --no-deps --no-build-isolation --disable-pip-version-check"
    pip = [sys.executable, "-m", "pip", "install", *flags.split()]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    put_on_path(tmp_path / "site")

    check_classifier("soft_cuts")
    check_detector("blobs", n_sigma=4)
    assert "Two cuts with soft edges" in cli("backends")[1]

    result = classify(simulate_catalogue(300, snr=100), "soft_cuts", width=0.05)
    assert (result["label"] == result["true_label"]).mean() > 0.7
    assert (result.meta["backend"], result.meta["width"]) == ("soft_cuts", "0.05")
    field = simulate_field((256, 256), nebulae=1, diameter=(30, 40), brightness=(15, 20))
    best = detect(field.halpha, field.r, backend="blobs").table[0]
    assert (best["x"], best["y"]) == pytest.approx((*field.truth["x"], *field.truth["y"]), abs=5)


@pytest.mark.parametrize(
    "source", ["import no_such_library", "def broken(:", "raise RuntimeError('no')", "Other = 1"]
)
def test_a_broken_plugin_is_named_and_breaks_nothing_else(plugin, cli, monkeypatch, source):
    plugin("broken_plugin", source, CLASSIFIERS, "broken")
    table = simulate_catalogue(5)
    with pytest.raises(BackendError, match=r"'broken' \(broken_plugin:Backend\) failed to load"):
        classify(table, "broken")
    assert len(classify(table, "bpt")) == 5
    status, out, _ = cli("backends")
    [line] = (line for line in out.splitlines() if line.split()[0] == "broken")
    assert status == 0
    assert "BROKEN" in line
    assert "segmentation" in out
    sys.modules.pop("broken_plugin", None)


def test_a_plugin_is_imported_only_when_it_is_asked_for(plugin):
    plugin("lazy_plugin", "class Backend: pass", DETECTORS, "lazy")
    assert "lazy" in backend_names(DETECTORS)
    create_backend(DETECTORS, "segmentation")
    assert "lazy_plugin" not in sys.modules
    with pytest.raises(BackendError, match="not an instance of a Detector"):
        detect(None, None, backend="lazy")
    assert "lazy_plugin" in sys.modules


def test_a_plugin_cannot_silently_replace_a_backend(plugin):
    plugin("rival_plugin", "class Backend: pass", CLASSIFIERS, "bpt")
    with pytest.raises(BackendError, match=r"Several packages.*rival_plugin"):
        create_backend(CLASSIFIERS, "bpt")


def test_unknown_names_and_options_list_the_choices():
    with pytest.raises(BackendError, match=r"Unknown backend 'svm'.*bpt, dann"):
        create_backend(CLASSIFIERS, "svm")
    with pytest.raises(InputError, match=r"'depth'.*curve, sii_cut"):
        create_backend(CLASSIFIERS, "bpt", depth=3)
