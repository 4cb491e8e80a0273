"""Convolution blocks."""

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class Conv(nn.Module):
    """A convolution with batch normalisation and ReLU, and a shortcut if it keeps the shape."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False
        )
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.shortcut = inputs == outputs and stride == 1

    def forward(self, x: Tensor) -> Tensor:
        """Apply the block."""
        y = self.norm(self.conv(x))
        return (y.add_(x) if self.shortcut else y).relu_()

    def fold(self) -> None:
        """Fold the normalisation into the convolution, after which the block cannot be trained."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()
