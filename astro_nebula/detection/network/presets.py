"""The two recipes: our compact one, and the paper's. Each is a backbone and a way to feed it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import timm
import torch
from timm.models.swin_transformer import SwinTransformer
from torch import Tensor, nn

from astro_nebula.detection.network.inputs import network_input
from astro_nebula.detection.network.layers import Conv

_STEM_REACH = 24  # pixels beyond a cell that the compact stem sees, rounded up to whole cells


class Backbone(nn.Module, ABC):
    """Feature maps at several strides, and how frames are prepared and cut up for them."""

    inputs: int  # channels
    strides: tuple[int, ...]
    widths: tuple[int, ...]  # channels at each stride
    pyramid_width: int
    tile: int  # side of a training image
    multiple: int  # images are padded to a multiple of this
    window: int  # the largest side that is searched at once
    overlap: int  # of neighbouring windows
    binnings: tuple[int, ...]
    square_boxes: bool
    learning_rate: float

    @abstractmethod
    def prepare(self, bands: Sequence[Tensor], valid: Tensor, out: Tensor) -> Tensor:
        """Write the input channels into the corner of `out`, and return it."""

    def images(self, bands: Sequence[Tensor], valid: Tensor) -> Tensor:
        """Return the input channels, padded to a size that the network was trained for."""
        sides = (max(self.tile, size + -size % self.multiple) for size in valid.shape[2:])
        return self.prepare(bands, valid, bands[0].new_zeros(len(valid), self.inputs, *sides))

    def _laid_out(self, images: Tensor) -> Tensor:
        return images.to(next(self.parameters()).dtype, memory_format=torch.channels_last)


class CompactSwin(Backbone):
    """Convolutions down to stride 8, then two Swin stages.

    Attention at strides 4 and 8 would cost a CPU several times the rest of the network, and
    structure at those scales is local anyway.
    """

    inputs, strides, widths, pyramid_width = 4, (8, 16, 32), (64, 96, 192), 64
    tile, multiple, window, overlap = 384, 192, 4224, 384
    binnings, square_boxes, learning_rate = (1, 4, 16), False, 2e-3

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            Conv(4, 32, 4, kernel=8), Conv(32, 32), Conv(32, 64, 2, kernel=4), Conv(64, 64)
        )
        swin = SwinTransformer(
            img_size=self.tile // 8,
            patch_size=2,
            in_chans=64,
            embed_dim=96,
            depths=(2, 4),
            num_heads=(3, 6),
            window_size=6,
            mlp_ratio=2,
            drop_path_rate=0,
            strict_img_size=False,
        )
        self.embed, self.stages = swin.patch_embed, swin.layers
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in self.widths[1:])

    def prepare(self, bands: Sequence[Tensor], valid: Tensor, out: Tensor) -> Tensor:
        """Write Hα, r and their difference in units of the noise, and the mask."""
        return network_input(bands, valid, out)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return one feature map a stride."""
        maps = [self._stem_by_strips(images)]
        tokens = self.embed(maps[0])
        for stage, norm in zip(self.stages, self.norms, strict=True):
            tokens = stage(tokens)
            maps.append(norm(tokens).permute(0, 3, 1, 2))
        return maps

    def _stem_by_strips(self, images: Tensor) -> Tensor:
        """Run the stem a tile's height at a time, which a CPU can lay out within its cache."""
        step, stride, strips = images.shape[2] if images.is_cuda else self.tile, self.strides[0], []
        for top in range(0, images.shape[2], step):
            start = max(top - _STEM_REACH, 0)
            strip = self.stem(self._laid_out(images[:, :, start : top + step + _STEM_REACH]))
            strips.append(strip[:, :, (top - start) // stride :][:, :, : step // stride])
        return torch.cat(strips, 2)


class PaperSwin(Backbone):
    """Swin-T on overlapping 512² tiles of an 8-bit ZScale picture, with channels r, r, Hα."""

    inputs, strides, widths, pyramid_width = 3, (4, 8, 16, 32), (96, 192, 384, 768), 256
    tile, multiple, window, overlap = 512, 512, 512, 64
    binnings, square_boxes, learning_rate = (1,), True, 3e-4

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.swin = timm.create_model(
            "swin_tiny_patch4_window7_224.ms_in1k",
            pretrained=pretrained,
            features_only=True,
            strict_img_size=False,
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in self.widths)

    def prepare(self, bands: Sequence[Tensor], valid: Tensor, out: Tensor) -> Tensor:
        """Write each tile's ZScale picture, centred as ImageNet's are."""
        from astropy.visualization import ZScaleInterval  # only this preset needs Astropy to train

        height, width = valid.shape[2:]
        pairs = torch.stack([bands[0], bands[-1]], 1)  # one band makes a grey picture
        for pair, known, picture in zip(pairs, valid[:, 0], out, strict=True):
            if known.any():
                limits = [ZScaleInterval().get_limits(band[known].cpu().numpy()) for band in pair]
                low, high = torch.tensor(limits).to(pair).T[..., None, None]
                grey = ((pair - low) / (high - low)).nan_to_num().clamp(0, 1).mul(255).round() / 255
                picture[:, :height, :width] = ((grey - 0.45) / 0.226 * known)[[1, 1, 0]]
        return out

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return one feature map a stride."""
        stages = zip(self.norms, self.swin(self._laid_out(images)), strict=True)
        return [norm(tokens).permute(0, 3, 1, 2) for norm, tokens in stages]


PRESETS: dict[str, type[Backbone]] = {"compact": CompactSwin, "paper": PaperSwin}
