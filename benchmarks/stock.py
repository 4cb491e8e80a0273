"""The paper's architecture as it comes: torchvision's Mask R-CNN on timm's Swin-T."""

import timm
import torch
from torchvision.models.detection import MaskRCNN
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelMaxPool

TILE = 512


class Backbone(torch.nn.Module):
    """Swin-T with a feature pyramid."""

    out_channels = 256

    def __init__(self):
        super().__init__()
        self.swin = timm.create_model(
            "swin_tiny_patch4_window7_224", features_only=True, img_size=TILE
        )
        self.pyramid = FeaturePyramidNetwork([96, 192, 384, 768], 256, LastLevelMaxPool())

    def forward(self, images):
        """Return the pyramid."""
        levels = enumerate(self.swin(images))
        return self.pyramid({str(i): level.permute(0, 3, 1, 2) for i, level in levels})


def stock_network(**options):
    """Return the network with random weights, which serve for timing."""
    torch.manual_seed(0)
    return MaskRCNN(Backbone(), num_classes=2, min_size=TILE, max_size=TILE, **options).eval()


def tile_corners(shape):
    """Return overlapping tiles: 50 for a 2048 × 4096 CCD, as in the paper's search."""
    axes = (torch.linspace(0, size - TILE, -(-(size - 96) // (TILE - 96))).long() for size in shape)
    return torch.cartesian_prod(*axes).tolist()
