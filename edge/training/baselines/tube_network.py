"""The tube classifier: a 3D and a 2D branch, RoI pooling, and channel fusion with attention (CFAM).

The attribute names of these modules are the weight names in the ONNX file.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.baselines.tubes import FRAME_COUNT
from edge.errors import UsageError
from edge.training.backbones import create_backbone
from edge.training.baselines.networks import normalize_images

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
ROI_SIDE = 4
FUSED_CHANNEL_COUNT = 96
_BACKBONE_LAYERS = ("conv_stem", "bn1", "blocks.0", "blocks.1", "blocks.2")
"""timm's names for the layers up to stride 16."""
_TEMPORAL_STRIDES = (2, 2, 1)


class InflatedConvolution(nn.Module):
    """The kernel of `convolution` repeated over three frames and divided by 3, as in I3D.

    Clips of `frame_count` frames are flattened into the batch axis, so that the adjacent 2D layers need no change.
    """

    def __init__(self, convolution: nn.Conv2d, frame_count: int, temporal_stride: int) -> None:
        super().__init__()
        self._frame_count = frame_count
        self._temporal_stride = temporal_stride
        self._spatial_stride = convolution.stride
        self._padding = convolution.padding
        self.weight = nn.Parameter(convolution.weight.detach().repeat(1, 3, 1, 1) / 3)

    def forward(self, features: Tensor) -> Tensor:
        center_indices = torch.arange(0, self._frame_count, self._temporal_stride)
        indices = (center_indices[:, None] + torch.arange(-1, 2)).clamp(0, self._frame_count - 1)
        clips = features.reshape(-1, self._frame_count, *features.shape[1:])
        triplets = clips.index_select(1, indices.flatten().to(features.device))
        stacked = triplets.reshape(-1, 3 * features.shape[1], *features.shape[2:])
        return functional.conv2d(stacked, self.weight, None, self._spatial_stride, self._padding)


class BackboneBranch(nn.Module):
    """`BACKBONE` up to stride 16. With `frame_count` above 1, its three dense 3x3 convolutions are inflated."""

    def __init__(self, frame_count: int, pretrained: bool) -> None:
        super().__init__()
        backbone = create_backbone(BACKBONE, pretrained)
        self.layers = nn.Sequential(*map(backbone.get_submodule, _BACKBONE_LAYERS))
        self.channel_count = backbone.feature_info[3]["num_chs"]
        if frame_count > 1:
            dense_convolutions = [
                (name, layer)
                for name, layer in self.layers.named_modules()
                if isinstance(layer, nn.Conv2d) and layer.groups == 1 and layer.kernel_size[0] > 1
            ]
            for (name, layer), stride in zip(dense_convolutions, _TEMPORAL_STRIDES, strict=True):
                self.layers.set_submodule(name, InflatedConvolution(layer, frame_count, stride))
                frame_count //= stride
        self._output_frame_count = frame_count

    def forward(self, planes: Tensor) -> Tensor:
        """Return the feature maps, averaged over time."""
        features: Tensor = self.layers(normalize_images(planes))
        return features.reshape(-1, self._output_frame_count, *features.shape[1:]).mean(dim=1)


def pool_rois(features: Tensor, boxes: Tensor) -> Tensor:
    """RoI Align of one box per feature map, with four samples per cell. `boxes` are ratios of the map's size."""
    steps = (torch.arange(2 * ROI_SIDE, device=features.device) + 0.5) / (2 * ROI_SIDE)
    xs, ys = (boxes[:, axis, None] + (boxes[:, axis + 2] - boxes[:, axis])[:, None] * steps for axis in (0, 1))
    # Adding zeros broadcasts both coordinates to the full grid.
    grid = torch.stack([xs[:, None] + 0 * ys[:, :, None], ys[:, :, None] + 0 * xs[:, None]], dim=3)
    samples = functional.grid_sample(features, 2 * grid - 1, padding_mode="border", align_corners=False)
    return functional.avg_pool2d(samples, 2)


class Cfam(nn.Module):
    """Channel fusion and attention (equations 4 to 6)."""

    def __init__(self, input_channel_count: int) -> None:
        super().__init__()
        self.before = _build_convolution_block(input_channel_count)
        self.after = _build_convolution_block(FUSED_CHANNEL_COUNT)
        self.alpha = nn.Parameter(torch.zeros(1))

    def apply_attention(self, features: Tensor) -> Tensor:
        """Add `alpha` times the channels of `features`, mixed by the softmax of their Gram matrix."""
        channels = features.flatten(2)
        attention = (channels @ channels.transpose(1, 2)).softmax(dim=2)
        return self.alpha * (attention @ channels).reshape(features.shape) + features

    def forward(self, features: Tensor) -> Tensor:
        fused: Tensor = self.after(self.apply_attention(self.before(features)))
        return fused


class TubeNetwork(nn.Module):
    """Maps the planes of `TubeExtractor` to logits. `clip` reads the frames, and `key` their dynamic image."""

    def __init__(self, class_count: int, pretrained: bool) -> None:
        super().__init__()
        self.clip = BackboneBranch(FRAME_COUNT, pretrained)
        self.key = BackboneBranch(1, pretrained)
        self.fusion = Cfam(2 * self.clip.channel_count)
        self.head = nn.Linear(FUSED_CHANNEL_COUNT, class_count)

    def forward(self, planes: Tensor) -> Tensor:
        planes = planes.float()
        clip_features = self.clip(planes[:, : 3 * FRAME_COUNT])
        key_features = self.key(planes[:, 3 * FRAME_COUNT : -1])
        boxes = planes[:, -1, 0, :4] / 255
        fused = self.fusion(pool_rois(torch.cat([clip_features, key_features], dim=1), boxes))
        logits: Tensor = self.head(fused.mean(dim=(2, 3)))
        return logits

    def load_backbone_weights(self, path: Path) -> None:
        """Initialize the 3D branch from the state dict at `path`, with timm's names and 2D or 3D kernels."""
        try:
            source_state = torch.load(path, map_location="cpu", weights_only=True)
            state = {}
            for name, target in self.clip.layers.state_dict().items():
                layer_index, _, suffix = name.partition(".")
                tensor = source_state[f"{_BACKBONE_LAYERS[int(layer_index)]}.{suffix}"]
                if tensor.ndim == 5:
                    tensor = tensor.transpose(1, 2).flatten(1, 2)
                state[name] = tensor if tensor.shape == target.shape else tensor.repeat(1, 3, 1, 1) / 3
            self.clip.layers.load_state_dict(state)
        except OSError:
            raise
        except Exception:  # Unpickling can raise any exception.
            raise UsageError(f"{path}: not a state dict of timm's {BACKBONE.partition('.')[0]}") from None


def _build_convolution_block(input_channel_count: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(input_channel_count, FUSED_CHANNEL_COUNT, 1),
        nn.BatchNorm2d(FUSED_CHANNEL_COUNT),
        nn.LeakyReLU(0.1),
        nn.Conv2d(FUSED_CHANNEL_COUNT, FUSED_CHANNEL_COUNT, 3, padding=1),
        nn.BatchNorm2d(FUSED_CHANNEL_COUNT),
        nn.LeakyReLU(0.1),
    )
