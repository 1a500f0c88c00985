from edge.benchmark.trial import Trial
from tests.support.processes import wait_until


def test_sample_power_reads_module_power_on_jetson(orin_nano):
    trial = Trial()
    with trial.sample_power():
        wait_until(lambda: trial.power_samples_w)
    assert set(trial.power_samples_w) == {7.5}
