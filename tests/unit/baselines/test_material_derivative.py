import numpy as np
import pytest

from edge.baselines.material_derivative import compute_accelerations


def test_accelerations_match_expanding_flow():
    positions = np.dstack(np.meshgrid(np.arange(9.0), np.arange(7.0)))
    radii = np.linalg.norm(positions, axis=2)
    local, convective = compute_accelerations(0.1 * positions, 0.3 * positions)
    assert local == pytest.approx(0.2 * radii)
    assert convective == pytest.approx(0.6 * 0.3 * radii)


def test_accelerations_are_zero_for_constant_flow():
    flow = np.full((7, 9, 2), 2.0)
    assert not np.any(compute_accelerations(flow, flow))
