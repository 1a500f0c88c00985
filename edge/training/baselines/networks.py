"""The classifiers of ValdNet, the material derivative and the Radon histograms. Each maps uint8 planes to logits.

The attribute names of these modules are the weight names in the ONNX files.
"""

from typing import Literal

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from edge.baselines import material_derivative, valdnet
from edge.core.types import Float32Array
from edge.inference.onnx_transforms import TIMM_INPUT_SCALE
from edge.training.backbones import create_backbone

NEIGHBOR_COUNT = 15


def normalize_images(planes: Tensor) -> Tensor:
    """Reshape every three `planes` into one RGB image of the batch, in the range that ImageNet backbones expect."""
    images = (planes.float().reshape(-1, 3, *planes.shape[2:]) - 114) * TIMM_INPUT_SCALE
    return images.contiguous(memory_format=torch.channels_last) if torch.is_grad_enabled() else images


class SoftmaxWrapper(nn.Module):
    """Converts the logits of `network` to probabilities, for export."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, planes: Tensor) -> Tensor:
        logits: Tensor = self.network(planes)
        return logits.softmax(dim=1)


class ValdNet(nn.Module):
    """The frames and the flow share one EfficientNet, since two would take 16 MB."""

    def __init__(self, cell: Literal["gru", "lstm"], class_count: int, pretrained: bool) -> None:
        super().__init__()
        self.pictures = create_backbone("efficientnet_b0.ra_in1k", pretrained, num_classes=0)
        recurrent_class = nn.GRU if cell == "gru" else nn.LSTM
        self.recurrent = recurrent_class(self.pictures.num_features, 64, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, class_count)
        )

    def forward(self, planes: Tensor) -> Tensor:
        features = self.pictures(normalize_images(planes))
        summed_features = features.reshape(-1, 2, valdnet.FRAME_COUNT, self.pictures.num_features).sum(dim=1)
        sequence, _ = self.recurrent(summed_features)
        logits: Tensor = self.head(sequence.mean(dim=1))
        return logits


class AccelerationLstm(nn.Module):
    """A bidirectional LSTM over the material derivative's HOG features."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.4)
        self.head = nn.Linear(128, class_count)
        self.recurrent = nn.LSTM(material_derivative.FEATURE_COUNT, 64, batch_first=True, bidirectional=True)

    def forward(self, planes: Tensor) -> Tensor:
        sequence, _ = self.recurrent(self.dropout(planes.float()[:, 0] / 255 - 0.2))
        logits: Tensor = self.head(sequence.mean(dim=1))
        return logits


class LinearSvm(nn.Module):
    """A linear SVM, fitted on construction, with the feature standardization folded into its weights."""

    def __init__(self, features: Float32Array, is_fight: list[bool], sample_weights: Float32Array) -> None:
        super().__init__()
        scaler = StandardScaler().fit(features)
        svm = LinearSVC(C=0.01, dual=False).fit(scaler.transform(features), is_fight, sample_weights)
        weights = svm.coef_[0] / scaler.scale_
        self.line = nn.Linear(len(weights), 2).requires_grad_(False)
        self.line.weight.copy_(torch.tensor(np.outer([-1, 1], weights)))
        self.line.bias.copy_(torch.tensor([-1, 1]) * float(svm.intercept_[0] - weights @ scaler.mean_))

    def forward(self, planes: Tensor) -> Tensor:
        logits: Tensor = self.line(planes.float().flatten(1))
        return logits


class NearestNeighbors(nn.Module):
    """A weighted k-nearest-neighbours vote. The model file contains the training clips' histograms."""

    known: Tensor
    labels: Tensor

    def __init__(self, features: Float32Array, is_fight: list[bool], sample_weights: Float32Array) -> None:
        super().__init__()
        one_hot_labels = torch.eye(2)[torch.tensor(is_fight).long()]
        self.register_buffer("known", torch.tensor(features))
        self.register_buffer("labels", one_hot_labels * torch.tensor(sample_weights)[:, None])

    def forward(self, planes: Tensor) -> Tensor:
        distances = (planes.float().flatten(1)[:, None] - self.known).square().sum(dim=2)
        nearest = distances.topk(min(NEIGHBOR_COUNT, len(self.labels)), largest=False).indices
        return (self.labels[nearest].sum(dim=1) + 0.5).log()
