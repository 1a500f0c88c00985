"""LiteFlowNet's operators against per-pixel reference implementations, and the flow of its training pairs."""

import itertools
import math

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from edge.preprocessing.flow import DisFlow, NetworkFlow
from edge.training.flow.dataset import render_flow_pair
from edge.training.flow.network import FlowArchitecture, FlowRegularization, compute_cost_volume
from edge.training.flow.warping import refine_lucas_kanade, stack_gradients, warp_image


def create_random_tensor(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def get_pixel(image, y, x):
    """Return the channels at (y, x), or zeros outside the image."""
    is_inside = 0 <= y < image.shape[2] and 0 <= x < image.shape[3]
    return image[0, :, y, x] if is_inside else torch.zeros(image.shape[1])


def iter_positions(tensor):
    return itertools.product(*map(range, tensor.shape[2:]))


def test_warp_image_samples_bilinearly_with_zero_padding():
    image = create_random_tensor(1, 3, 5, 7)
    flow = 2 * create_random_tensor(1, 2, 5, 7)
    actual = warp_image(image, flow)
    for y, x in iter_positions(image):
        source_x = x + flow[0, 0, y, x]
        source_y = y + flow[0, 1, y, x]
        corners = itertools.product(*((math.floor(value), math.floor(value) + 1) for value in (source_y, source_x)))
        expected = sum(get_pixel(image, v, u) * (1 - abs(source_y - v)) * (1 - abs(source_x - u)) for v, u in corners)
        assert torch.allclose(actual[0, :, y, x], expected, atol=1e-5)


@pytest.mark.parametrize("stride", [1, 2])
def test_cost_volume_is_mean_product_with_49_neighbors(stride):
    first = create_random_tensor(1, 4, 8, 10)
    second = first.flip(1)
    actual = compute_cost_volume(first, second, stride)
    for (y, x), dy, dx in itertools.product(iter_positions(actual), range(-3, 4), range(-3, 4)):
        product = get_pixel(first, stride * y, stride * x) * get_pixel(second, stride * (y + dy), stride * (x + dx))
        assert actual[0, (dy + 3) * 7 + dx + 3, y, x].item() == pytest.approx(product.mean().item(), abs=1e-5)


@torch.no_grad()
def test_regularization_is_weighted_mean_of_neighbors():
    module = FlowRegularization(FlowArchitecture(), 4)
    module.scalex.weight.copy_(create_random_tensor(1, 25, 1, 1))
    module.scaley.bias.fill_(0.5)
    flow = create_random_tensor(1, 2, 6, 7)
    distances = create_random_tensor(1, 25, 6, 7)
    actual = module.average_neighbors(flow, distances)
    for y, x in iter_positions(flow):
        logits = -(distances[0, :, y, x] ** 2)
        weights = (logits - logits.max()).exp()
        offsets = itertools.product(range(-2, 3), repeat=2)
        neighbors = torch.stack([get_pixel(flow, y + dy, x + dx) for dy, dx in offsets])
        sums = [(weights * neighbors[:, 0]) @ module.scalex.weight.flatten(), weights @ neighbors[:, 1] + 0.5]
        assert torch.allclose(actual[0, :, y, x], torch.stack(sums) / weights.sum(), atol=1e-4)


def test_lucas_kanade_recovers_subpixel_shift():
    y, x = torch.meshgrid(torch.arange(48.0), torch.arange(48.0), indexing="ij")
    first, second = (
        stack_gradients((0.5 + 0.2 * ((x - dx) / 3).sin() + 0.2 * ((y - dy) / 2.5).cos())[None, None])
        for dx, dy in ((0, 0), (0.7, -0.4))
    )
    flow = torch.zeros(1, 2, 48, 48)
    for _ in range(8):
        flow = refine_lucas_kanade(first, second, flow, 3.0)
    assert (flow[0, :, 8:-8, 8:-8] - torch.tensor([0.7, -0.4])[:, None, None]).abs().mean() < 0.03


@pytest.fixture(scope="module")
def rendered_pair():
    first, second, flow = render_flow_pair(np.random.default_rng(3), (320, 192))
    return first, second, flow, np.linalg.norm(flow, axis=2) > 1.5


def test_rendered_flow_warps_second_image_onto_first(rendered_pair):
    first, second, flow, is_moving = rendered_pair
    grid = np.dstack(np.meshgrid(np.arange(320), np.arange(192))).astype(np.float32)
    warped = cv2.remap(second, grid + flow, None, cv2.INTER_LINEAR)
    assert np.median(cv2.absdiff(first, warped)[is_moving]) < cv2.absdiff(first, second)[is_moving].mean() / 5


def test_network_flow_has_same_direction_as_dis_flow(rendered_pair):
    first, second, flow, is_moving = rendered_pair
    exact_flow = NetworkFlow(lambda gray_images: flow[::2, ::2].transpose(2, 0, 1))
    exact_vectors, dis_vectors = (
        estimator.compute_flow(estimator.prepare_image(second), estimator.prepare_image(first))[is_moving[::2, ::2]]
        for estimator in (exact_flow, DisFlow())
    )
    assert (exact_vectors * dis_vectors).sum(axis=1).mean() > 1
