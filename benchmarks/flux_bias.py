"""Compare measured fluxes with the truth, on simulated fields whose seeing differs by band.

    python benchmarks/flux_bias.py [--backend swin] [--fields 60] [--seed 0] [--mimics]

For each group of objects it prints the bias (the median of measured / true - 1), the robust
scatter of that ratio, and the share of objects within one and two of their stated errors.
`detect` is told each field's leak, as a user who knows their filters would, unless
--default-leak is given.
"""

import argparse

import numpy as np
from astropy.stats import mad_std
from astropy.table import Table

from astro_nebula import detect
from astro_nebula.detection.api import DEFAULT_LEAK, create_detector
from astro_nebula.detection.evaluation import square_iou
from astro_nebula.detection.simulate import simulate_field


def compare(field, found):
    """Yield a row for each true emitter that was found."""
    squares = np.column_stack([found[name] for name in ("x", "y", "diameter_pix")])
    for emitter in Table(field.truth):
        overlap = square_iou(np.array([emitter[n] for n in ("x", "y", "diameter")]), squares)
        if emitter["kind"] != "hidden" and overlap.max(initial=0) >= 0.4:
            row = found[overlap.argmax()]
            yield {
                **{name: emitter[name] for name in ("kind", "diameter", "brightness")},
                "seeing": max(field.fwhm) / min(field.fwhm),
                "flags": row["flags"],
                "ratio": row["flux"].value / emitter["flux"],
                "pull": (row["flux"].value - emitter["flux"]) / row["flux_err"].value,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="swin")
    parser.add_argument("--fields", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mimics", action="store_true")
    parser.add_argument("--default-leak", action="store_true")
    args = parser.parse_args()

    detector, rows = create_detector(args.backend), []
    for number in range(args.fields):
        field = simulate_field(
            (768, 768),
            seed=1000 * args.seed + number,
            nebulae=5,
            points=5,
            diameter=(10, 200),
            brightness=(1, 100),
            fwhm=(2, 7),
            crowding=(0.005, 0.2),
            mimics=args.mimics,
        )
        leak = DEFAULT_LEAK if args.default_leak else field.leak
        rows += compare(field, detect(field.halpha, field.r, backend=detector, leak=leak).table)

    table = Table(rows)
    nebula = table["kind"] == "nebula"
    groups = {
        "nebulae": nebula,
        "  under 30 pixels": nebula & (table["diameter"] < 30),
        "  over 80 pixels": nebula & (table["diameter"] > 80),
        "  under 3 sigma": nebula & (table["brightness"] < 3),
        "  over 20 sigma": nebula & (table["brightness"] > 20),
        "  seeing differs by 20%+": nebula & (table["seeing"] > 1.2),
        "points": ~nebula,
        "  under 10 sigma": ~nebula & (table["brightness"] < 10),
        "  seeing differs by 20%+ ": ~nebula & (table["seeing"] > 1.2),
    }
    print(f"{'':26}{'number':>7}{'bias':>8}{'scatter':>9}{'in 1σ':>7}{'in 2σ':>7}")
    for name, chosen in groups.items():
        if chosen.any():
            ratio, pull = table["ratio"][chosen].data, abs(table["pull"][chosen].data)
            print(
                f"{name:26}{len(ratio):7}{np.median(ratio) - 1:+8.1%}{mad_std(ratio):9.1%}"
                f"{np.mean(pull < 1):7.0%}{np.mean(pull < 2):7.0%}"
            )


if __name__ == "__main__":
    main()
