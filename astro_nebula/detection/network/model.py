"""The whole network, from prepared images to scored objects."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork

from astro_nebula.detection.network import boxes
from astro_nebula.detection.network.layers import Conv
from astro_nebula.detection.network.presets import PRESETS, Backbone
from astro_nebula.detection.network.proposals import Anchors, ProposalHead
from astro_nebula.detection.network.roi_heads import CROP, Opinions, RoIHeads, align
from astro_nebula.detection.network.tiles import NEBULA
from astro_nebula.weights import SHIPPED, Weights

KIND = "swin"
SHIPPED_WEIGHTS = SHIPPED / "swin.safetensors"
PIXELS_PER_PROPOSAL = 1024  # the densest that objects can be
LEAST_PROPOSAL_LOGIT = -0.4  # sure objects are proposed above this, and a busy frame has many below
FEW, LEAST_OF_FEW_LOGIT = 16, -2.2  # but an image's best few cost little, and may be faint nebulae
LEAST_LOGIT = -3.0  # a proposal this unlikely gets no second look
FOOTPRINT = 32  # samples along each side of an object's box


class Objects(NamedTuple):
    """Objects in a batch of images, one row each. Here pixel ``i`` spans ``i`` to ``i + 1``."""

    image: Tensor
    boxes: Tensor
    kinds: Tensor
    logits: Tensor
    footprints: Tensor

    def take(self, index: Tensor) -> "Objects":
        """Return some of the rows."""
        return Objects(*(column[index] for column in self))

    @staticmethod
    def join(parts: list["Objects"]) -> "Objects":
        """Return the rows of all the parts."""
        return Objects(*(torch.cat(columns) for columns in zip(*parts, strict=True)))


def object_logits(logits: Tensor) -> Tensor:
    """Return the log odds of being an object of either kind, given the class logits."""
    return logits[..., 1:].logsumexp(-1) - logits[..., 0]


class MaskRCNN(nn.Module):
    """A backbone, a feature pyramid, a proposal network and RoI heads."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.pyramid = FeaturePyramidNetwork(list(backbone.widths), backbone.pyramid_width)
        self.proposer = ProposalHead(backbone.pyramid_width, backbone.strides)
        self.heads = RoIHeads(backbone.inputs, backbone.pyramid_width, backbone.strides[0])

    @property
    def device(self) -> torch.device:
        """Where the network is."""
        return self.heads.box.weight.device

    @classmethod
    def from_weights(cls, weights: Weights) -> "MaskRCNN":
        """Rebuild a stored network."""
        model = cls(PRESETS[weights.settings["preset"]]())
        model.load_state_dict(weights.tensors)
        return model

    def frozen(self, device: torch.device, dtype: torch.dtype) -> "MaskRCNN":
        """Turn this network, for good, into its fastest form for inference, and return it."""
        for module in self.eval().requires_grad_(False).modules():
            if isinstance(module, Conv):
                module.fold()
        return self.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> tuple[Tensor, Anchors]:
        """Run the first stage; return the finest level of the pyramid, and the anchors."""
        pyramid = list(self.pyramid(dict(enumerate(self.backbone(images)))).values())
        finest = pyramid[0].to(torch.float32, memory_format=torch.contiguous_format)  # for RoIAlign
        return finest, self.proposer(pyramid)

    @torch.inference_mode()
    def find(self, images: Tensor) -> Objects:
        """Return what a batch of prepared images holds, with duplicates and raw logits."""
        features, anchors = self(images)
        logits, proposals = anchors.best(images[0, 0].numel() // PIXELS_PER_PROPOSAL)
        examined = logits > LEAST_PROPOSAL_LOGIT
        examined[:, :FEW] = logits[:, :FEW] > LEAST_OF_FEW_LOGIT
        image, rank = examined.nonzero(as_tuple=True)
        chunk = 4096 if images.is_cuda else 64  # bounds the memory, and on a CPU stays in cache
        parts = zip(image.split(chunk), proposals[image, rank].split(chunk), strict=True)
        return Objects.join([self._examine(images, features, *part) for part in parts])

    def _examine(
        self, images: Tensor, features: Tensor, image: Tensor, proposals: Tensor
    ) -> Objects:
        """Look at each proposal, then again with its corrected box, and average the two views."""
        first: Opinions = self.heads(images, features, image, proposals)
        keep = (object_logits(first.logits) > LEAST_LOGIT).nonzero()[:, 0]
        second: Opinions = self.heads(images, features, image[keep], first.boxes[keep])
        logits = (first.logits[keep] + second.logits) / 2
        corner, zoom = second.crops[:, :2].repeat(1, 2), CROP / boxes.sizes(second.crops)
        own = torch.arange(len(keep), device=keep.device)
        masks = align(second.masks, own, (second.boxes - corner) * zoom, FOOTPRINT)[:, 0]
        footprints = masks >= masks.amax((1, 2), keepdim=True).clamp(max=0)  # never empty
        kinds = NEBULA + logits[:, 1:].argmax(1)
        return Objects(image[keep], second.boxes, kinds, object_logits(logits), footprints)
