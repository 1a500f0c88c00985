"""LiteFlowNet (Hui, Tang and Loy, CVPR 2018), built from operators that every backend supports.

Level L has 1 / 2^(L-1) of the input resolution. Each level runs feature matching, subpixel refinement and
regularization.

The submodule attribute names are the weight names in stored ONNX files and in the published checkpoint, and the
fields of `FlowArchitecture` are stored in ONNX metadata. Renaming either breaks existing bundles.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.training.flow.warping import CANDIDATE_COUNT, compute_candidate_flows, refine_at_full_resolution, warp_image

SEARCH_RADIUS = 3
COST_VOLUME_CHANNELS = (2 * SEARCH_RADIUS + 1) ** 2
MIN_CHANNELS = 16
MEANS_BGR = ((0.411618, 0.434631, 0.454253), (0.410782, 0.433645, 0.452793))
"""The published means of the first and the second image."""
_ENCODER_CHANNELS = {1: (32,), 2: (32, 32, 32), 3: (64, 64), 4: (96, 96), 5: (128,), 6: (192,)}
_KERNEL_SIZES = {2: 7, 3: 5, 4: 5, 5: 3, 6: 3}


@dataclass(frozen=True)
class FlowArchitecture:
    """The parameters needed to rebuild a LiteFlowNet. The defaults give the published network."""

    width: float = 1.0
    """The multiplier of the published channel counts."""
    finest: int = 2
    coarsest: int = 6
    unit_px: float = 20.0
    """The displacement, in input pixels, that an internal flow value of 1 represents."""
    normalised: bool = False
    """Adds batch norms, which the backends fold, and matches by cosine similarity. Short training needs both."""
    guided: bool = False
    """Uses `GuidedSubpixelRefinement`, which leaves so little to learn that smaller kernels suffice."""

    def scale_channels(self, published_count: int) -> int:
        """Return the channel count of a layer that has `published_count` channels in the published network."""
        return max(MIN_CHANNELS, round(published_count * self.width))

    def get_feature_channels(self, level: int) -> int:
        """Return the channel count of the encoder's output at `level`."""
        return self.scale_channels(_ENCODER_CHANNELS[level][-1])

    def get_unit_px(self, level: int) -> float:
        """Return `unit_px` in the pixels of `level`."""
        return float(self.unit_px / 2 ** (level - 1))


def compute_cost_volume(first: Tensor, second: Tensor, stride: int) -> Tensor:
    """Subsample both feature maps by `stride`, and correlate `first` with 7x7 shifts of `second`, row by row."""
    first = first[:, :, ::stride, ::stride]
    second = functional.pad(second[:, :, ::stride, ::stride], [SEARCH_RADIUS] * 4)
    height, width = map(int, first.shape[2:])
    shifts = range(2 * SEARCH_RADIUS + 1)
    columns = torch.stack([second[..., shift : shift + width] for shift in shifts], dim=2)
    rows = [(columns[..., shift : shift + height, :] * first[:, :, None]).mean(dim=1) for shift in shifts]
    return torch.cat(rows, dim=1)


def _build_convolutions(
    architecture: FlowArchitecture, *channel_counts: int, kernel_size: int = 3, stride: int = 1
) -> nn.Sequential:
    """Build a convolution for each consecutive pair of `channel_counts`. `stride` applies to the first one only."""
    layers = nn.Sequential()
    for index, (in_channels, out_channels) in enumerate(pairwise(channel_counts)):
        layers.append(nn.Conv2d(in_channels, out_channels, kernel_size, 1 if index else stride, kernel_size // 2))
        if architecture.normalised:
            layers.append(nn.BatchNorm2d(out_channels))
        layers.append(nn.LeakyReLU(0.1))
    return layers


def _build_flow_head(
    architecture: FlowArchitecture, level: int, in_channels: int, out_channels: int = 2
) -> nn.Sequential:
    """Build a head whose output is zero before training."""
    hidden_channels = [architecture.scale_channels(count) for count in (128, 64, 32)]
    kernel_size = 3 if architecture.guided else _KERNEL_SIZES[level]
    output_layer = nn.Conv2d(hidden_channels[-1], out_channels, kernel_size, padding=kernel_size // 2)
    for parameter in output_layer.parameters():
        nn.init.zeros_(parameter)
    return _build_convolutions(architecture, in_channels, *hidden_channels).append(output_layer)


def _build_upsampler(channel_count: int) -> nn.Module:
    """Build a frozen 2x upsampler. It is bilinear unless the published weights are loaded."""
    layer = nn.ConvTranspose2d(channel_count, channel_count, 4, 2, 1, groups=channel_count, bias=False)
    taps = torch.tensor([1, 3, 3, 1]) / 4
    layer.requires_grad_(False).weight.copy_(torch.outer(taps, taps))
    return layer


def _normalize_features(features: Tensor) -> Tensor:
    centered = features - features.mean(dim=(2, 3), keepdim=True)
    return centered / (centered * centered).mean(dim=1, keepdim=True).add(1e-3).sqrt()


class _FlowEstimator(nn.Module):
    """The base of matching and refinement. At level 2, `feat` projects the encoder's features to more channels."""

    def __init__(self, architecture: FlowArchitecture, level: int) -> None:
        super().__init__()
        self.unit_px = architecture.get_unit_px(level)
        encoder_channels = architecture.get_feature_channels(level)
        self.feature_channels = encoder_channels
        self.feat: nn.Module = nn.Identity()
        if level == 2:
            self.feature_channels = architecture.scale_channels(64)
            self.feat = _build_convolutions(architecture, encoder_channels, self.feature_channels, kernel_size=1)


class FeatureMatching(_FlowEstimator):
    """Upsamples the coarser level's flow, and adds a residual estimated from a cost volume."""

    def __init__(self, architecture: FlowArchitecture, level: int) -> None:
        super().__init__(architecture, level)
        self.stride = 2 if level <= 3 else 1
        self.normalizes_features = architecture.normalised
        self.upflow = _build_upsampler(2) if level < architecture.coarsest else None
        self.upcorr = _build_upsampler(COST_VOLUME_CHANNELS) if self.stride == 2 else nn.Identity()
        self.main = _build_flow_head(architecture, level, COST_VOLUME_CHANNELS)

    def forward(self, first: Tensor, second: Tensor, flow: Tensor | None) -> Tensor:
        first, second = self.feat(first), self.feat(second)
        if self.normalizes_features:
            first, second = _normalize_features(first), _normalize_features(second)
        if self.upflow is not None and flow is not None:
            with torch.autocast(flow.device.type, enabled=False):
                flow = self.upflow(flow)
            second = warp_image(second, flow * self.unit_px).to(first.dtype)
        cost_volume = functional.leaky_relu(compute_cost_volume(first, second, self.stride), 0.1)
        residual: Tensor = self.main(self.upcorr(cost_volume))
        return residual.float() if flow is None else flow + residual


class SubpixelRefinement(_FlowEstimator):
    """Adds a residual estimated from the first image's features and the second image's warped features."""

    def __init__(self, architecture: FlowArchitecture, level: int) -> None:
        super().__init__(architecture, level)
        self.main = _build_flow_head(architecture, level, 2 * self.feature_channels + 2)

    def forward(self, images: list[Tensor], first: Tensor, second: Tensor, flow: Tensor) -> Tensor:
        inputs = [self.feat(first), warp_image(self.feat(second), flow * self.unit_px), flow]
        residual: Tensor = self.main(torch.cat(inputs, dim=1))
        return flow + residual


class GuidedSubpixelRefinement(_FlowEstimator):
    """Blends Lucas-Kanade candidates and adds a residual, which is much faster to learn than the flow itself."""

    def __init__(self, architecture: FlowArchitecture, level: int) -> None:
        super().__init__(architecture, level)
        in_channels = 2 * self.feature_channels + 2 * CANDIDATE_COUNT
        self.main = _build_flow_head(architecture, level, in_channels, 2 + CANDIDATE_COUNT)

    def forward(self, images: list[Tensor], first: Tensor, second: Tensor, flow: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast(flow.device.type, enabled=False):
            gray_images = [image[:, :1] + means[0] for image, means in zip(images, MEANS_BGR, strict=True)]
            candidates_px, errors = compute_candidate_flows(gray_images, flow * self.unit_px)
            offsets = candidates_px - candidates_px[:, :1]
            candidate_features = torch.cat([errors, ((offsets * offsets).sum(dim=2) * 10 + 1).log()], dim=1)
        second = warp_image(self.feat(second), candidates_px[:, 0])
        # Channels 0 and 1 are the residual, and the others are the candidates' logits.
        output = self.main(torch.cat([self.feat(first), second, candidate_features], dim=1)).float()
        weights = (3 * output[:, 2:] - 2 * errors).softmax(dim=1)
        blended_px = (weights[:, :, None] * candidates_px).sum(dim=1)
        return cast(Tensor, blended_px / self.unit_px + output[:, :2] / 10)


class FlowRegularization(nn.Module):
    """Averages each vector with its neighbors, using predicted weights that follow the image's edges."""

    def __init__(self, architecture: FlowArchitecture, level: int) -> None:
        super().__init__()
        self.unit_px = architecture.get_unit_px(level)
        kernel_size = min(_KERNEL_SIZES[level], 5 if architecture.guided else 7)
        neighbor_count = kernel_size**2
        radius = kernel_size // 2

        encoder_channels = architecture.get_feature_channels(level)
        feature_channels = encoder_channels
        self.feat: nn.Module = nn.Identity()
        if level <= 4:
            feature_channels = architecture.scale_channels(128)
            self.feat = _build_convolutions(architecture, encoder_channels, feature_channels, kernel_size=1)
        hidden_channels = [architecture.scale_channels(count) for count in (128, 128, 64, 64, 32, 32)]
        self.main = _build_convolutions(architecture, feature_channels + 3, *hidden_channels)

        self.dist = nn.Sequential(nn.Conv2d(hidden_channels[-1], neighbor_count, kernel_size, padding=radius))
        if level <= 4:
            self.dist = nn.Sequential(
                nn.Conv2d(hidden_channels[-1], neighbor_count, (kernel_size, 1), padding=(radius, 0)),
                nn.Conv2d(neighbor_count, neighbor_count, (1, kernel_size), padding=(0, radius)),
            )
        if architecture.guided:
            # The initial weights form a narrow Gaussian. A uniform average would blur the candidates' boundaries.
            offsets = torch.arange(-radius, radius + 1.0)
            output_layer = cast(nn.Conv2d, self.dist[-1])
            with torch.no_grad():
                output_layer.weight.mul_(0.2)
                cast(Tensor, output_layer.bias).copy_(0.7 * torch.hypot(offsets[:, None], offsets).flatten())

        self.scalex = nn.Conv2d(neighbor_count, 1, 1).requires_grad_(False)
        self.scaley = nn.Conv2d(neighbor_count, 1, 1).requires_grad_(False)
        for layer in (self.scalex, self.scaley):
            nn.init.ones_(layer.weight)
            nn.init.zeros_(cast(Tensor, layer.bias))
        self.unfold_kernel: Tensor
        unfold_kernel = torch.eye(neighbor_count).view(neighbor_count, 1, kernel_size, kernel_size)
        self.register_buffer("unfold_kernel", unfold_kernel, persistent=False)

    def forward(self, first_image: Tensor, second_image: Tensor, features: Tensor, flow: Tensor) -> Tensor:
        difference = first_image - warp_image(second_image, flow.detach() * self.unit_px)
        error = difference.square().sum(dim=1, keepdim=True).sqrt()
        inputs = torch.cat([error, flow - flow.mean(dim=(2, 3), keepdim=True), self.feat(features)], dim=1)
        return self.average_neighbors(flow, self.dist(self.main(inputs)).float())

    def average_neighbors(self, flow: Tensor, distances: Tensor) -> Tensor:
        """Average `flow` over each pixel's neighbors, weighted by the softmax of the negative squared `distances`."""
        with torch.autocast(flow.device.type, enabled=False):
            logits = -(distances * distances)
            weights = (logits - logits.detach().amax(dim=1, keepdim=True)).exp()
            components = [
                layer(weights * functional.conv2d(flow[:, axis : axis + 1], self.unfold_kernel, padding="same"))
                for axis, layer in enumerate((self.scalex, self.scaley))
            ]
            return torch.cat(components, dim=1) / weights.sum(dim=1, keepdim=True)


class LiteFlowNet(nn.Module):
    """Estimates the optical flow of `gray_pair`: batch x 2 x height x width, with values from 0 to 255."""

    def __init__(self, architecture: FlowArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        stem_channels = architecture.get_feature_channels(1)
        stem = _build_convolutions(architecture, 3, stem_channels, kernel_size=3 if architecture.guided else 7)
        self.features = nn.ModuleList([stem])
        for level in range(2, architecture.coarsest + 1):
            in_channels = architecture.get_feature_channels(level - 1)
            out_channels = map(architecture.scale_channels, _ENCODER_CHANNELS[level])
            self.features.append(_build_convolutions(architecture, in_channels, *out_channels, stride=2))

        levels = range(architecture.finest, architecture.coarsest + 1)
        refinement_class = GuidedSubpixelRefinement if architecture.guided else SubpixelRefinement
        self.matching = nn.ModuleList(FeatureMatching(architecture, level) for level in levels)
        self.subpixel = nn.ModuleList(refinement_class(architecture, level) for level in levels)
        self.regularization = nn.ModuleList(FlowRegularization(architecture, level) for level in levels)
        self.means: Tensor
        self.register_buffer("means", torch.tensor(MEANS_BGR).view(2, 3, 1, 1), persistent=False)

    def compute_pyramid_flows(self, gray_pair: Tensor, finest_level: int) -> list[Tensor]:
        """Return the flow after each step, from the coarsest level to `finest_level`, in input pixels."""
        intensities = gray_pair.float() / 255  # Cast is the only TensorRT operator that accepts uint8.
        image_pairs = [[intensities[:, index : index + 1] - self.means[index] for index in (0, 1)]]
        feature_pairs = [image_pairs[0]]
        for encoder in self.features:
            feature_pairs.append([encoder(features) for features in feature_pairs[-1]])
            image_pairs.append([functional.avg_pool2d(image, 2) for image in image_pairs[-1]])
        flows: list[Tensor] = []
        for level in range(self.architecture.coarsest, finest_level - 1, -1):
            index = level - self.architecture.finest
            images = image_pairs[level - 1]
            first, second = feature_pairs[level]
            flows.append(self.matching[index](first, second, flows[-1] if flows else None))
            flows.append(self.subpixel[index](images, first, second, flows[-1]))
            flows.append(self.regularization[index](*images, first, flows[-1]))
        return [flow * self.architecture.unit_px for flow in flows]

    def forward(self, gray_pair: Tensor) -> Tensor:
        """Return the (x, y) displacement from the first image to the second, on a half-resolution grid."""
        finest_level = self.architecture.finest
        flow = self.compute_pyramid_flows(gray_pair, finest_level)[-1]
        if finest_level > 2:
            flow = functional.interpolate(flow, scale_factor=2.0 ** (finest_level - 2), mode="bilinear")
        return refine_at_full_resolution(gray_pair.float() / 255, flow) if self.architecture.guided else flow
