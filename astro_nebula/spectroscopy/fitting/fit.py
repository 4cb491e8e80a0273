"""Fit every line of many spectra at once, with one velocity and one width a spectrum."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from astro_nebula.progress import progress_bar
from astro_nebula.spectroscopy.fitting.flags import LineFlag
from astro_nebula.spectroscopy.fitting.fluxes import (
    CORE,
    measure_window,
    outliers,
    real_scatter,
)
from astro_nebula.spectroscopy.fitting.kinematics import Kinematics, fit_kinematics
from astro_nebula.spectroscopy.fitting.observed import Pixels
from astro_nebula.spectroscopy.fitting.saturation import find_saturated, mend
from astro_nebula.spectroscopy.fitting.windows import GROUPS, LIGHT, REST, Window, line_sigma
from astro_nebula.spectroscopy.lines import DETECTION_SIGMA, RED, Floats, ion_of

type Columns = dict[str, np.ndarray]

_CHUNK = 512
_FREE_SNR = 5  # Fainter lines cannot say where they are, and would be fitted to the noise.
# A spectrograph's two arms differ in resolution and calibration, which bright lines can show.
_ARM_SNR = 30
_ARMS = [[n for n, g in enumerate(GROUPS) if (REST[g[0]] > RED) == red] for red in (False, True)]


def fit_lines(pixels: Pixels, redshift: Floats, width: Floats, progress: bool = False) -> Columns:
    """Return the columns of `~astro_nebula.measure_lines`, from first guesses for each spectrum."""
    parts = []
    shown = progress and len(pixels) > _CHUNK
    with progress_bar(None, "Fitting", "spectrum", shown=shown, total=len(pixels)) as bar:
        for start in range(0, max(len(pixels), 1), _CHUNK):
            rows = slice(start, start + _CHUNK)
            parts.append(Fit(pixels.take(rows), redshift[rows], width[rows]).columns())
            bar.update(len(redshift[rows]))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Fit:
    """The fit of some spectra, from a first redshift and `line_sigma` width for each."""

    def __init__(self, pixels: Pixels, redshift: Floats, width: Floats) -> None:
        self.pixels = pixels
        self.windows = [Window(pixels, group, redshift, width) for group in GROUPS]
        self._solve(redshift, width)
        self.saturated = find_saturated(self.lines, pixels.flux)
        if any(rows.any() for rows in self.saturated.values()):
            # A saturated line has no say in the velocity and the width.
            for window, solution in zip(self.windows, self.solutions, strict=True):
                rows = np.transpose([self.saturated[line] for line in window.lines])
                cores = np.abs(solution.offsets[:, : len(window.lines)]) < 1.5 * CORE
                window.weight[(cores & rows[..., None]).any(1)] = 0
            self._solve(self.motion.redshift, width)
            mend(self.lines, self.saturated)

    def _solve(self, redshift: Floats, width: Floats) -> None:
        self.solutions = [window.solve(redshift, width) for window in self.windows]
        self._weigh_by_scatter()
        self._settings = [(redshift, width)] * len(GROUPS)
        self.motion, self.trust = self._refine(range(len(GROUPS)), _FREE_SNR)
        for arm in _ARMS:
            self._refine(arm, _ARM_SNR)
        excess = self._weigh_by_scatter()
        for index, window in enumerate(self.windows):
            bad = outliers(window, self.solutions[index])
            window.weight[bad] = 0
            self._solve_again(index, bad.any(1) | np.isfinite(self.motion.width_error))
        fits = zip(self.windows, self.solutions, excess, strict=True)
        self.lines = {name: line for fit in fits for name, line in measure_window(*fit)}

    def _refine(self, indices: Sequence[int], least_snr: float) -> tuple[Kinematics, Floats]:
        """Fit the motion that some windows share. Return it, and how far its width is believed."""
        redshift, width = self._settings[indices[0]]
        windows = [self.windows[index] for index in indices]
        solutions = [self.solutions[index] for index in indices]
        motion = fit_kinematics(windows, solutions, redshift, width, least_snr)
        # A change of width that is within the noise would only add noise to the fluxes.
        change = np.log(motion.width / width)
        trust = np.nan_to_num(1 - (2 * motion.width_error / (change + 1e-9)) ** 2).clip(0)
        for index in indices:
            self._settings[index] = motion.redshift, width * np.exp(change * trust)
            self._solve_again(index, np.isfinite(motion.width_error))
        return motion, trust

    def _solve_again(self, index: int, rows: Any) -> None:
        if rows.any():
            redshift, width = self._settings[index]
            again = self.windows[index].take(rows).solve(redshift[rows], width[rows])
            for whole, values in zip(self.solutions[index], again, strict=True):
                whole[rows] = values

    def _weigh_by_scatter(self) -> Floats:
        """Scale the errors to the real scatter, and return each window's further variance."""
        factor, excess = real_scatter(self.windows, self.solutions)
        for window, solution in zip(self.windows, self.solutions, strict=True):
            window.weight /= factor[:, None]
            solution.variances[:] *= factor[:, None]
        return excess

    def columns(self) -> Columns:
        """Return the fluxes, the kinematics, the continuum and the flags."""
        redshift, _, redshift_error, width_error = self.motion
        flags = np.int32(LineFlag.SATURATED) * np.any(list(self.saturated.values()), 0)
        errors = {name: line.error for name, line in self.lines.items()}
        for window, solution in zip(self.windows, self.solutions, strict=True):
            hidden = window.under_sky(redshift, solution.sigmas).any(2).T
            for name, rows in zip(window.lines, hidden, strict=True):
                if (rows := rows & np.isfinite(errors[name])).any():
                    errors[name] = np.hypot(errors[name], rows * self._sky_residual())
                    flags |= np.int32(LineFlag.ON_SKY_LINE) * rows

        columns: Columns = {}
        by_width = np.nan_to_num(self.trust * width_error / 2)
        for name, line in self.lines.items():
            columns[name] = line.flux.astype(float)
            columns[f"{name}_err"] = np.hypot(errors[name], by_width * line.flux)
        columns["redshift"] = np.where(np.isnan(redshift_error), np.nan, redshift)
        columns["velocity"] = LIGHT * columns["redshift"]
        columns["velocity_err"] = LIGHT * (1 + redshift) * redshift_error
        return columns | self._widths() | self._continuum() | {"line_flags": flags}

    def panels(self, scale: float) -> list[dict[str, Any]]:
        """Return the first spectrum's data, errors, model and lines in each window, to be drawn."""
        panels = []
        for window, fit in zip(self.windows, self.solutions, strict=True):
            pixels = np.unique(window.index[0])
            flux, weight = self.pixels.flux[pixels, 0], window.weight[0, : len(pixels)]
            used = np.where(weight > 0, scale, np.nan)
            panel = {
                "title": ", ".join(dict.fromkeys(map(ion_of, window.lines))),
                "wavelength": self.pixels.wavelength[pixels],
                "flux": scale * flux.astype(float),
                "error": used / np.sqrt(weight + 1e-30),
                "model": used * (flux - fit.residual[0, : len(pixels)]),
                "lines": {
                    name: REST[name] * (1 + self.motion.redshift[0]) for name in window.lines
                },
            }
            panels += [panel] if weight.any() else []
        return panels

    def _widths(self) -> Columns:
        redshift, width, _, error = self.motion
        halpha = REST["ha"] * (1 + redshift)
        sigma = line_sigma(self.pixels, halpha, redshift, width) * LIGHT / halpha + 0 * error
        columns = {"sigma": sigma, "sigma_err": sigma * error}
        if resolution := self.pixels.resolution:
            own = resolution.sigma(halpha) * LIGHT / halpha
            gas = np.sqrt(np.maximum(sigma**2 - own**2, 0))
            slack = 2 * np.hypot(sigma**2 * error, own**2 * resolution.error)
            columns |= {"sigma_int": gas, "sigma_int_err": np.sqrt(gas**2 + slack) - gas}
        return columns

    def _continuum(self) -> Columns:
        """Return the continuum at Hα or, if that is out of range, at [O III]."""
        level = error = np.full(len(self.pixels), np.nan)
        for window, solution in zip(self.windows, self.solutions, strict=True):
            if "ha" in window.lines or "oiii5007" in window.lines:
                covered = np.isfinite([self.lines[line].flux for line in window.lines]).any(0)
                level = np.where(covered, solution.amplitudes[:, -1], level)
                error = np.where(covered, np.sqrt(solution.variances[:, -1]), error)
        return {"continuum": level, "continuum_err": error}

    def _sky_residual(self) -> Floats:
        """Return what is left of the sky's 5577 Å line, which is the measure of the others."""
        at_rest, width = np.zeros(len(self.pixels)), self.motion.width
        window = Window(self.pixels, ("oi5577",), at_rest, width)
        [(_, line)] = measure_window(window, window.solve(at_rest, width), at_rest)
        return np.where(np.abs(line.flux) > DETECTION_SIGMA * line.noise, np.abs(line.flux), 0)
