"""Run both jobs on simulated data."""

from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS
from regions import CirclePixelRegion, PixCoord

from astro_nebula.classification.api import classify
from astro_nebula.classification.demarcations import CURVES
from astro_nebula.classification.experiments.embedding import diagnostic_ratios
from astro_nebula.classification.experiments.sample import prepare_sample
from astro_nebula.classification.simulate import simulate_catalogue
from astro_nebula.detection.api import detect
from astro_nebula.detection.simulate import simulate_field
from astro_nebula.files import PathLike, atomic_output, check_output
from astro_nebula.images import write_regions
from astro_nebula.plotting import save_figure
from astro_nebula.plotting.classification import plot_bpt
from astro_nebula.tables import write_table

OUTPUTS = {
    "spectra.ecsv": "simulated line fluxes, with their true classes",
    "classified.ecsv": "the same rows, classified",
    "classified.png": "their BPT diagrams",
    "frames/halpha.fits": "a simulated Hα frame",
    "frames/r.fits": "its r frame",
    "truth.reg": "the nebulae that were put in",
    "detections.ecsv": "what was found",
    "detections.reg": "the same, as DS9 regions",
    "detections.png": "the field, and cut-outs",
}


def run_demo(folder: PathLike, *, seed: int = 0, overwrite: bool = False) -> list[str]:
    """Write the `OUTPUTS` into a folder, and return a line about each job."""
    paths = {name: check_output(Path(folder, name), overwrite=overwrite) for name in OUTPUTS}
    return [_classify(paths, seed), _detect(paths, seed)]


def _classify(paths: dict[str, Path], seed: int) -> str:
    spectra = simulate_catalogue(600, snr=(10, 200), seed=seed)
    result = classify(spectra)
    write_table(spectra, paths["spectra.ecsv"], overwrite=True)
    write_table(result, paths["classified.ecsv"], overwrite=True)
    sample = prepare_sample(result, labels="label")
    rows = {"Simulated spectra, by predicted class": (diagnostic_ratios(sample.x), sample.y)}
    save_figure(plot_bpt(rows, sample.classes, CURVES), paths["classified.png"], overwrite=True)
    right = np.mean(result["label"] == result["true_label"])
    return f"Classified {len(result)} simulated spectra, {right:.0%} of them rightly."


def _detect(paths: dict[str, Path], seed: int) -> str:
    field = simulate_field((1024, 1024), seed=seed, nebulae=8, points=2, diameter=(15, 150))
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [300, 30]
    wcs.wcs.crpix, wcs.wcs.cdelt = [512, 512], np.array([-0.33, 0.33]) / 3600
    for name, band, image in ("halpha", "Halpha", field.halpha), ("r", "r", field.r):
        header = wcs.to_header()
        header.update(FILTER=band, OBJECT="Simulated field")
        with atomic_output(paths[f"frames/{name}.fits"], overwrite=True) as scratch:
            fits.writeto(scratch, image, header)
    truth = zip(field.truth["x"], field.truth["y"], field.truth["diameter"], strict=True)
    circles = [CirclePixelRegion(PixCoord(x, y), size / 2).to_sky(wcs) for x, y, size in truth]
    write_regions(circles, paths["truth.reg"], overwrite=True)

    found = detect(paths["frames/halpha.fits"], paths["frames/r.fits"])
    found.write(paths["detections.ecsv"], overwrite=True)
    found.write(paths["detections.reg"], overwrite=True)
    save_figure(found.plot(), paths["detections.png"], overwrite=True)
    return f"Found {len(found)} objects in a simulated field that holds {len(circles)}."
