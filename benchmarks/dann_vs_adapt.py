"""Our plain DANN beside ADAPT's, on one problem of the paper's sizes: agreement and speed.

    python -m venv adapt-env
    adapt-env/bin/pip install adapt==0.4.5 "tensorflow==2.15.*" "scikit-learn<1.6" "scikeras<0.13"
    python benchmarks/dann_vs_adapt.py adapt-env/bin/python [--members 20] [--epochs 10]

Both train for a fixed number of epochs on 11,088 source and 15,652 target rows, the target shifted
and in the paper's class shares. λ and the learning rate are far above the paper's, so that the
adversary has an effect within a short run. The random numbers differ, so agreement is judged
against that between two of our own runs, and against a control without the adversary (λ = 0).
ADAPT trains its members one by one; its time is scaled to 20.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from astro_nebula.classification.ensembles.training import (
    Labelled,
    noisy_ratios,
    paper_sets,
    train_ensemble,
)
from astro_nebula.classification.grids import load_grids

SHARES = 0.805, 0.015, 0.18
STRENGTH, LEARNING_RATE = 50.0, 1e-3
SHIFT = np.array([-0.2, 0.3, 0.4, 0.4, 0.6], np.float32)


def run_adapt(python, source, target, members, epochs):
    with tempfile.TemporaryDirectory() as folder:
        problem, result = Path(folder, "problem.npz"), Path(folder, "result.npz")
        np.savez(
            problem,
            source=source.x,
            labels=source.y,
            target=target.x,
            rate=LEARNING_RATE,
            strength=STRENGTH,
        )
        peer = Path(__file__).with_name("adapt_peer.py")
        subprocess.run([python, peer, problem, result, str(members), str(epochs)], check=True)
        return dict(np.load(result))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", help="the interpreter that has ADAPT")
    parser.add_argument("--members", type=int, default=20, help="how many ADAPT trains")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    grids = load_grids()
    source = paper_sets(grids)[0]
    x, y = noisy_ratios(grids, 0.025, size=45_000, seed=1)
    rows = np.random.default_rng(0).choice(len(y), 15_652, p=np.take(SHARES, y) / 15_000)
    target = Labelled(x[rows] + SHIFT, y[rows])

    def ours(strength=STRENGTH, seed=0):
        ensemble = train_ensemble(
            source,
            None,
            target.x,
            max_epochs=args.epochs,
            learning_rate=LEARNING_RATE,
            strength=strength,
            seed=seed,
        )
        return ensemble.member_probabilities(target.x)

    adapt = run_adapt(args.python, source, target, args.members, args.epochs)
    runs = {"ADAPT": adapt["probabilities"], "ours, λ = 0": ours(strength=0)}
    runs["ours, other seed"] = ours(seed=1)
    start = time.perf_counter(), time.process_time()
    runs["ours"] = ours()
    wall = (time.perf_counter() - start[0]) / args.epochs
    cpu = (time.process_time() - start[1]) / args.epochs

    reference = runs["ours"].mean(0)
    print(f"{'':<18}target accuracy: ensemble, members    against ours: same label, mean |Δp|")
    for name, members in runs.items():
        mean, each = members.mean(0), (members.argmax(2) == target.y).mean(1)
        print(
            f"{name:<35}{np.mean(mean.argmax(1) == target.y):.3f}   "
            f"{each.mean():.3f} ± {each.std():.3f}"
            f"{np.mean(mean.argmax(1) == reference.argmax(1)):22.3f}"
            f"{np.abs(mean - reference).mean():10.3f}"
        )
    for clock, seconds in ("wall", wall), ("cpu", cpu):
        theirs = 20 * adapt[clock]
        print(
            f"An epoch of 20 members, {clock} time: ADAPT {theirs:.2f} s, ours {seconds:.3f} s, "
            f"{theirs / seconds:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
