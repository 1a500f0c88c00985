"""The timestamp faults of recorders and relays. Each function takes the capture times and a random generator."""

import av
import numpy as np


def add_jitter(times_s, rng):
    amplitude_s = rng.uniform(0.005, 0.04)
    return times_s + rng.uniform(-amplitude_s, amplitude_s, len(times_s))


def stamp_bursts_early(times_s, rng):
    """Each frame has about the timestamp of the first frame of its burst."""
    indices = np.arange(len(times_s))
    positions = indices % round(rng.choice([0.3, 0.5, 1, 2]) / times_s[1])
    return times_s[indices - positions] + positions * rng.choice([0, 0.002, 0.01])


def stamp_bursts_on_arrival(times_s, rng):
    """A relay receives the frames at irregular intervals, and stamps them then."""
    arrivals_s = np.cumsum(rng.uniform(0.5, 1.5, 3 * len(times_s)))
    burst_indices = np.searchsorted(arrivals_s, times_s)
    positions = np.arange(len(times_s)) - np.searchsorted(burst_indices, burst_indices)
    return arrivals_s[burst_indices] + positions * 0.001


def add_stall(times_s, rng):
    """The frames of one network stall are stamped when it ends."""
    start_s = rng.uniform(0.2, 0.6) * times_s[-1]
    end_s = start_s + rng.uniform(0.3, 1.5)
    return np.where((times_s > start_s) & (times_s < end_s), end_s, times_s)


def add_outliers(times_s, rng):
    timestamps_s = times_s.copy()
    for index in range(rng.integers(40), len(times_s) - 10, 50):
        timestamps_s[index : index + rng.integers(1, 4)] += rng.choice([-1, 1]) * rng.choice([2, 30, 9800])
    return timestamps_s


def add_jumps(times_s, rng):
    timestamps_s = times_s.copy()
    for index in rng.integers(1, len(times_s), 3):
        timestamps_s[index:] += rng.choice([-9800, -3600, -5, -0.7, 100, 3600, 9800])
    return timestamps_s


def add_duplicates(times_s, rng):
    """A frame repeats the timestamp of the previous one."""
    return np.maximum.accumulate(np.where(rng.random(len(times_s)) < 0.2, 0, times_s))


def combine_faults(times_s, rng):
    return add_outliers(add_jumps(add_duplicates(add_jitter(times_s, rng), rng), rng), rng)


def combine_bursts_and_jumps(times_s, rng):
    return add_outliers(add_jumps(stamp_bursts_early(times_s, rng), rng), rng)


PERTURBATIONS = {
    "jitter": add_jitter,
    "early-bursts": stamp_bursts_early,
    "arrival-bursts": stamp_bursts_on_arrival,
    "stall": add_stall,
    "outliers": add_outliers,
    "jumps": add_jumps,
    "duplicates": add_duplicates,
    "combined": combine_faults,
    "combined-bursts": combine_bursts_and_jumps,
}


def write_with_timestamps(clip, path, compute_timestamps):
    """Copy `clip`, which must have no B-frames, to the Matroska file `path` with `compute_timestamps(times_s)`."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        timestamps_s = compute_timestamps(np.array([float(packet.pts * packet.time_base) for packet in packets]))
        for index, (packet, timestamp_s) in enumerate(zip(packets, timestamps_s - timestamps_s.min(), strict=True)):
            # The muxer requires increasing decoding times, but stores only the presentation times.
            packet.dts = index
            packet.pts = len(packets) + round(timestamp_s / packet.time_base)
            packet.stream = stream
            output.mux(packet)
    return path
