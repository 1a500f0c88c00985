import numpy as np
import pytest

from edge.preprocessing.flow import DisFlow
from tests.support.textures import TEXTURE


def test_dis_flow_recovers_a_known_shift():
    estimator = DisFlow()
    shifted = np.roll(TEXTURE, (-2, 6), axis=(0, 1))
    flow = estimator.compute_flow(estimator.prepare_image(TEXTURE), estimator.prepare_image(shifted))
    assert np.median(flow.reshape(-1, 2), axis=0) == pytest.approx([6, -2], abs=0.2)
