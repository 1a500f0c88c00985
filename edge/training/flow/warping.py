"""Backward warping, and Lucas-Kanade refinement of a flow field, which needs no learned weights."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

NOISE_LEVEL = 6 / 255
"""Gradients and errors below this intensity get less weight, as they may be noise."""
SMOOTHNESS_WEIGHT = 0.04
"""Pulls each vector towards its neighbors. It determines the flow in regions without texture."""
WIDE_WINDOWS_PX = (3.0, 3.0, 3.0)
NARROW_WINDOW_PX = 1.3
NEIGHBOR_OFFSET_PX = 4
CANDIDATE_COUNT = 8


def warp_image(image: Tensor, flow_px: Tensor) -> Tensor:
    """Sample `image` bilinearly at each pixel's position plus `flow_px`. Positions outside the image give zero."""
    height, width = map(int, image.shape[2:])
    x, y = (torch.linspace(-1, 1, side, device=image.device) for side in (width, height))
    grid = torch.stack([x.expand(height, width), y[:, None].expand(height, width)])
    pixel_size = flow_px.new_tensor([2 / max(width - 1, 1), 2 / max(height - 1, 1)]).view(2, 1, 1)
    return functional.grid_sample(image, (grid + flow_px * pixel_size).permute(0, 2, 3, 1), align_corners=True)


def stack_gradients(gray: Tensor) -> Tensor:
    """Return the input of `refine_lucas_kanade`: the planes `gray`, its x gradient, its y gradient, and ones."""
    padded = functional.pad(gray, [1] * 4, mode="replicate")
    difference_x = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    difference_y = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return torch.cat([gray, difference_x / 2, difference_y / 2, gray * 0 + 1], dim=1)


def refine_lucas_kanade(
    first: Tensor, second: Tensor, flow_px: Tensor, window_px: float, noise_level: float = NOISE_LEVEL
) -> Tensor:
    """Run one Lucas-Kanade iteration from `flow_px`, in Gaussian windows with a sigma of `window_px`.

    `first` and `second` are outputs of `stack_gradients`.
    """
    warped = warp_image(second, flow_px)
    error = warped[:, :1] - first[:, :1]
    gradients = (warped[:, 1:3] + first[:, 1:3]) / 2
    # The plane of ones falls below 1 where the warp samples outside the image.
    validity = (warped[:, 3:] * 100 - 99).relu()
    squared_norm = (gradients * gradients).sum(dim=1, keepdim=True)
    weighted = gradients * (validity / (squared_norm + error * error + noise_level**2))
    target = (gradients * flow_px).sum(dim=1, keepdim=True) - error
    terms = [
        weighted * gradients + SMOOTHNESS_WEIGHT,
        weighted[:, :1] * gradients[:, 1:],
        weighted * target + SMOOTHNESS_WEIGHT * flow_px,
    ]
    # Solve [[xx, xy], [xy, yy]] @ flow = [x, y] at each pixel.
    xx, yy, xy, x, y = _blur_planes(torch.cat(terms, dim=1), window_px).split(1, dim=1)
    solution: Tensor = torch.cat([yy * x - xy * y, xx * y - xy * x], dim=1) / (xx * yy - xy * xy)
    return solution


def refine_at_full_resolution(gray_pair: Tensor, flow_px: Tensor) -> Tensor:
    """Refine the half-resolution `flow_px` on `gray_pair`, whose fine texture localizes it more precisely."""
    first = stack_gradients(gray_pair[:, :1])
    second = stack_gradients(gray_pair[:, 1:])
    flow_px = functional.interpolate(flow_px, scale_factor=2.0, mode="bilinear")
    for window_px in WIDE_WINDOWS_PX[:2]:
        flow_px = refine_lucas_kanade(first, second, flow_px, window_px, NOISE_LEVEL / 2)
    return functional.avg_pool2d(flow_px, 2)


def compute_candidate_flows(gray_images: Sequence[Tensor], flow_px: Tensor) -> tuple[Tensor, Tensor]:
    """Return candidate flows (batch x candidates x 2 x height x width), and the log photometric error of each.

    The first is `flow_px` refined in wide windows, which is stable but blurs motion boundaries. The others correct
    that: a narrow-window refinement, `flow_px` itself, zero flow, and the first shifted in each of four directions.
    """
    first, second = map(stack_gradients, gray_images)
    wide = flow_px
    for window_px in WIDE_WINDOWS_PX:
        wide = refine_lucas_kanade(first, second, wide, window_px)
    narrow = wide
    for _ in range(2):
        narrow = refine_lucas_kanade(first, second, narrow, NARROW_WINDOW_PX)
    height, width = map(int, wide.shape[2:])
    padded = functional.pad(wide, [NEIGHBOR_OFFSET_PX] * 4, mode="replicate")
    origins = [
        (NEIGHBOR_OFFSET_PX * row, NEIGHBOR_OFFSET_PX * column) for row, column in ((0, 1), (2, 1), (1, 0), (1, 2))
    ]
    shifted = [padded[..., top : top + height, left : left + width] for top, left in origins]
    flows = [wide, narrow, flow_px, wide * 0, *shifted]
    errors = torch.cat([warp_image(gray_images[1], flow) for flow in flows], dim=1) - gray_images[0]
    return torch.stack(flows, dim=1), (_blur_planes(errors * errors, 1.0) / NOISE_LEVEL**2 + 0.3).log()


def _blur_planes(planes: Tensor, sigma_px: float) -> Tensor:
    """Apply a separable, unnormalized Gaussian filter to each plane."""
    radius = round(2 * sigma_px)
    plane_count = int(planes.shape[1])
    exponents = [-((offset / sigma_px) ** 2) / 2 for offset in range(-radius, radius + 1)]
    taps = planes.new_tensor([exponents] * plane_count).exp()
    rows = functional.conv2d(planes, taps.view(plane_count, 1, 1, -1), padding=(0, radius), groups=plane_count)
    return functional.conv2d(rows, taps.view(plane_count, 1, -1, 1), padding=(radius, 0), groups=plane_count)
