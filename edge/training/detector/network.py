"""A YOLO detector: a timm backbone with a light neck, or an Ultralytics body, under Ultralytics' Detect head.

The submodule attribute names are the weight names in stored ONNX files, and the fields of `Architecture` are stored
in their metadata. Renaming either breaks existing bundles.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, Detect, DWConv
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.tal import dist2bbox, make_anchors

from edge.inference.onnx_transforms import TIMM_INPUT_SCALE
from edge.training.backbones import create_backbone

NECK_CHANNELS = 64
BOX_BIN_COUNT = 8
PROBE_SIDE_PX = 64
"""The side of the dummy input that is used to inspect a network."""


@dataclass(frozen=True)
class Architecture:
    """The parameters needed to rebuild a detector."""

    body: str | dict[str, Any]
    """The name of a timm model, or the definition of an Ultralytics model."""
    channels: int
    classes: int
    rest: int
    """The input value that is normalized to zero."""
    mirrored: bool = False
    """For signed motion: at inference, average the scores with those of the flipped input. It doubles the time."""


class _TimmBody(nn.Module):
    """Truncated at stride 16: deeper stages hold most of the weights, and their receptive field exceeds a person."""

    def __init__(self, name: str, channel_count: int, pretrained: bool) -> None:
        super().__init__()
        self.backbone = create_backbone(name, pretrained, in_chans=channel_count)
        feature_info = list(self.backbone.feature_info)
        index_by_stride = {info["reduction"]: index for index, info in enumerate(feature_info)}
        self.feature_indices = [index_by_stride[8], index_by_stride[16]]
        fine_channels, coarse_channels = (feature_info[index]["num_chs"] for index in self.feature_indices)
        self.backbone.prune_intermediate_layers(self.feature_indices, prune_norm=True)
        self.fine = Conv(fine_channels, NECK_CHANNELS, 1)
        self.coarse = Conv(coarse_channels, NECK_CHANNELS, 1)
        self.mix = nn.Sequential(DWConv(NECK_CHANNELS, NECK_CHANNELS, 3), Conv(NECK_CHANNELS, NECK_CHANNELS, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        fine, coarse = self.backbone.forward_intermediates(images, self.feature_indices, intermediates_only=True)
        coarse = self.coarse(coarse)
        return [self.mix(self.fine(fine) + nn.functional.interpolate(coarse, scale_factor=2.0)), coarse]


class _UltralyticsBody(nn.Module):
    """Every layer of an Ultralytics model but its head."""

    def __init__(self, definition: dict[str, Any], channel_count: int) -> None:
        super().__init__()
        full_model: Any = DetectionModel(definition | {"channels": channel_count}, ch=channel_count, verbose=False)
        *layers, head = full_model.model
        self.model = nn.ModuleList(layers)
        self.feature_indices: list[int] = head.f

    def forward(self, images: Tensor) -> list[Tensor]:
        outputs: list[Tensor] = []
        for layer in cast(list[Any], self.model):
            # `layer.f` is the index, or the indices, of the layers that feed it.
            sources = outputs or [images]
            inputs = sources[layer.f] if isinstance(layer.f, int) else [sources[index] for index in layer.f]
            outputs.append(layer(inputs))
        return [outputs[index] for index in self.feature_indices]


@dataclass(frozen=True)
class Prediction:
    """The decoded output of the head. The last axis of each tensor is the anchor."""

    head_outputs: dict[str, Any]
    """The box distributions and feature maps, in the form that Ultralytics' loss reads."""
    xyxy: Tensor
    """Batch x 4 x anchors, in input pixels."""
    anchors_xy: Tensor
    presence_logits: Tensor
    action_logits: Tensor

    @cached_property
    def scores(self) -> Tensor:
        """Batch x classes x anchors."""
        return self.presence_logits.sigmoid() * self.action_logits.softmax(1)


class YoloNetwork(nn.Module):
    """Class scores are presence times a softmax over actions, so a person with an ambiguous action is detected."""

    def __init__(self, architecture: Architecture, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = architecture
        self.body: _TimmBody | _UltralyticsBody
        if isinstance(architecture.body, str):
            self.body = _TimmBody(architecture.body, architecture.channels, pretrained)
            self.input_scale = TIMM_INPUT_SCALE
        else:
            self.body = _UltralyticsBody(architecture.body, architecture.channels)
            self.input_scale = 1 / 255
        with torch.no_grad():
            feature_maps = self.body.eval()(torch.zeros(1, architecture.channels, PROBE_SIDE_PX, PROBE_SIDE_PX))
        self.head: Any = Detect(
            1 + architecture.classes, BOX_BIN_COUNT, ch=[feature_map.shape[1] for feature_map in feature_maps]
        )
        self.head.stride = torch.tensor([PROBE_SIDE_PX / feature_map.shape[2] for feature_map in feature_maps])
        self.head.bias_init()
        self.train()

    def predict(self, images: Tensor) -> Prediction:
        """Run the network on `images`: batch x channels x height x width, with values from 0 to 255."""
        feature_maps = self.body((images.float() - self.architecture.rest) * self.input_scale)
        outputs = self.head.forward_head(feature_maps, **self.head.one2many)
        with torch.autocast(images.device.type, enabled=False):
            box_logits = outputs["boxes"].float()
            class_logits = outputs["scores"].float()
            feature_maps = [feature_map.detach().float() for feature_map in feature_maps]
            anchors, strides = (grid.T for grid in make_anchors(feature_maps, self.head.stride))
            xyxy = dist2bbox(self.head.dfl(box_logits), anchors[None], xywh=False, dim=1) * strides
        return Prediction(
            head_outputs={"boxes": box_logits, "feats": feature_maps},
            xyxy=xyxy,
            anchors_xy=anchors * strides,
            presence_logits=class_logits[:, :1],
            action_logits=class_logits[:, 1:],
        )

    def forward(self, images: Tensor) -> Tensor:
        """Return batch x (center, size, class scores) x anchors, the layout of Ultralytics' own exports."""
        prediction = self.predict(images)
        top_left, bottom_right = prediction.xyxy[:, :2], prediction.xyxy[:, 2:]
        scores = prediction.scores
        if self.architecture.mirrored:
            scores = (scores + self._compute_flipped_scores(images.float())) / 2
        return torch.cat([(top_left + bottom_right) / 2, bottom_right - top_left, scores], dim=1)

    def _compute_flipped_scores(self, images: Tensor) -> Tensor:
        """Return the scores of the horizontally flipped `images`, in the anchor order of the unflipped ones."""
        # The first of every three planes is the horizontal velocity, which changes sign.
        signs = images.new_tensor([-1, 1, 1] * (self.architecture.channels // 3)).view(-1, 1, 1)
        prediction = self.predict(images.flip(3) * signs + self.architecture.rest * (1 - signs))
        anchor_indices = np.arange(int(prediction.scores.shape[2]))
        grid_shapes = [tuple(map(int, feature_map.shape[2:])) for feature_map in prediction.head_outputs["feats"]]
        grids = np.split(anchor_indices, np.cumsum([height * width for height, width in grid_shapes])[:-1])
        flipped_indices = np.concatenate(
            [grid.reshape(shape)[:, ::-1].ravel() for grid, shape in zip(grids, grid_shapes, strict=True)]
        )
        return prediction.scores.index_select(2, torch.from_numpy(flipped_indices).to(images.device))
