"""Time our network and the stock one on a GPU. Needs only torch, timm and numpy.

python benchmarks/speed_gpu.py [--weights FILE]
"""

import argparse
import statistics
import time
from unittest import mock

import numpy as np
import torch
from stock import TILE, stock_network, tile_corners

from astro_nebula.detection.backends.swin import SwinDetector
from astro_nebula.detection.simulate import simulate_field

SHAPE = (4096, 2048)
TILES_OF_SKY = SHAPE[0] * SHAPE[1] / TILE**2


def milliseconds(work, repeats):
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


@torch.inference_mode()
def stock_at_its_best(field, **options):
    """Return the time for a CCD's tiles, already on the GPU, at the best batch size."""
    network = stock_network(**options).cuda()
    picture = (
        torch.from_numpy(np.stack([field.r, field.r, field.halpha])).cuda().div(1000).clamp(0, 1)
    )
    tiles = torch.stack([picture[:, y : y + TILE, x : x + TILE] for y, x in tile_corners(SHAPE)])
    with torch.autocast("cuda", torch.bfloat16):
        return min(
            milliseconds(lambda size=size: [network(batch) for batch in tiles.split(size)], 2)
            for size in (25, 50)
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--weights")
    weights = parser.parse_args().weights
    field = simulate_field(SHAPE, seed=5, nebulae=10, points=10, mimics=True)
    mask = np.zeros(SHAPE, bool)
    gpu, cpu = (SwinDetector(weights, device) for device in ("cuda", "cpu"))

    def find(detector):
        return detector.find(field.halpha, field.r, mask, threshold=detector.default_threshold)

    # What the network is given for this CCD: the frame, and its binned copies.
    inputs, network = [], gpu.model.find
    with mock.patch.object(gpu.model, "find", lambda x: inputs.append(x) or network(x)):
        find(gpu)
    for name, images in ("the network, unbinned", inputs[:1]), ("with the binned passes", inputs):
        alone = milliseconds(lambda images=images: [network(x) for x in images], 20)
        print(f"{name}: {alone:.1f} ms a CCD, {alone / TILES_OF_SKY:.2f} ms per 512²")
    ours = milliseconds(lambda: find(gpu), 20)
    print(
        f"{torch.cuda.get_device_name()}: {len(find(gpu))} objects found, {len(find(cpu))} on a CPU"
    )
    print(
        f"ours, from arrays on the host: {ours:.1f} ms a CCD, {ours / TILES_OF_SKY:.2f} ms per 512²"
    )
    for name, options in (
        ("stock", {}),
        ("stock, with no detections to mask", {"box_score_thresh": 1}),
    ):
        stock = stock_at_its_best(field, **options)
        print(f"{name}: {stock:.0f} ms a CCD, {stock / ours:.1f} times ours")


if __name__ == "__main__":
    main()
