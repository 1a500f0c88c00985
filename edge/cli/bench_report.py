"""The tables and the JSON output of edge-bench."""

import json
from collections.abc import Mapping, Sequence

from edge.benchmark.live import LiveBenchmarkResult
from edge.benchmark.runner import ThroughputResult
from edge.benchmark.scan import ScanBenchmarkResult
from edge.cli.console import print_stdout, print_table
from edge.utils.concurrency import get_cpu_count


def print_throughput_results(results: Sequence[ThroughputResult], frame_count: int, as_json: bool) -> None:
    """Print `results`, this product first, for a video of `frame_count` frames."""
    product, *peers = results
    speedups = [product.fps / peer.fps for peer in peers]
    if as_json:
        fields = {
            "frames": frame_count,
            "times_peer": speedups[0] if speedups else None,
            "times_peer_with_our_networks": speedups[1] if len(speedups) > 1 else None,
            "contenders": [_serialize_throughput_result(result) for result in results],
        }
        _print_json("benchmark", fields)
        return
    columns = {result.name: _format_throughput_result(result) for result in results}
    _print_columns(f"{frame_count} frames, median of {len(product.fps_by_round)} rounds", columns)
    for peer, speedup in zip(peers, speedups, strict=True):
        print_stdout(f"edge-avd analyses {speedup:.2f} times as many frames per second as the {peer.name}")


def print_live_results(results: Sequence[LiveBenchmarkResult], as_json: bool) -> None:
    """Print `results`, of which the first is for one camera. The JSON output describes the last."""
    baseline, last = results[0], results[-1]
    added_count = last.camera_count - 1
    mb_per_camera = (last.peak_memory_mb - baseline.peak_memory_mb) / added_count if added_count else None
    if as_json:
        fields = {
            "cameras": last.camera_count,
            "backend": last.backend,
            "wanted_hz": last.expected_rate_hz,
            "slowest_hz": last.min_rate_hz,
            "rested_share": last.rested_ratio,
            "p50_ms": last.latency_p50_ms,
            "p99_ms": last.latency_p99_ms,
            "cpu_share": last.cpu_ratio,
            "peak_mb": last.peak_memory_mb,
            "real_time": last.is_real_time,
            "mb_per_added_camera": mb_per_camera,
        }
        _print_json("cameras", fields)
        return
    columns = {
        f"{result.camera_count} at once": {
            "backend": result.backend,
            "real time": "yes" if result.is_real_time else "NO",
            "decisions a second, slowest camera": f"{result.min_rate_hz:.1f} of {result.expected_rate_hz:g}",
            "  of which still or calm": f"{result.rested_ratio:.0%}",
            "latency p50, p99": f"{result.latency_p50_ms:.1f}, {result.latency_p99_ms:.1f} ms",
            "CPU": f"{result.cpu_ratio:.0%}",
            "peak memory": f"{result.peak_memory_mb:.0f} MB",
            "  per added camera": f"{mb_per_camera:.1f} MB" if result.camera_count > 1 else "",
        }
        for result in results
    }
    _print_columns("Cameras of 640x360 at 25 frames a second", columns)


def print_scan_results(results: Sequence[ScanBenchmarkResult], as_json: bool) -> None:
    """Print `results`, one per recording."""
    if as_json:
        runs = [
            {
                "footage_s": result.video_duration_s,
                "took_s": result.elapsed_s,
                "limit_s": result.lower_bound_s,
                "rested_share": result.rested_ratio,
                "peak_mb": result.peak_memory_mb,
            }
            for result in results
        ]
        _print_json("scan", {"runs": runs})
        return
    columns = {
        f"{result.video_duration_s:.0f} s": {
            "elapsed": f"{result.elapsed_s:.1f} s",
            "times real time": f"{result.video_duration_s / result.elapsed_s:.1f}",
            "  decoding and detectors alone": f"{result.video_duration_s / result.lower_bound_s:.1f}",
            "still or calm frames": f"{result.rested_ratio:.0%}",
            "peak memory": f"{result.peak_memory_mb:.0f} MB",
        }
        for result in results
    }
    _print_columns("Recordings of 1280x720 at 25 frames a second", columns)


def _serialize_throughput_result(result: ThroughputResult) -> dict[str, object]:
    return {
        "name": result.name,
        "backend": result.backend,
        "analysed": result.analysed_count,
        "fps": result.fps,
        "fps_by_round": result.fps_by_round,
        "limit_fps": result.limit_fps,
        "p50_ms": result.latency_p50_ms,
        "p99_ms": result.latency_p99_ms,
        "first_result_s": result.first_result_s,
        "peak_mb": result.peak_memory_mb,
        "watts": result.power_w,
        "stages_ms": result.stage_durations_ms,
    }


def _format_throughput_result(result: ThroughputResult) -> dict[str, str]:
    limit = f"{result.limit_fps:.1f} ({result.fps / result.limit_fps:.0%} reached)" if result.limit_fps else ""
    return {
        "backend": result.backend,
        "frames analysed": str(result.analysed_count),
        "analysed frames per second": f"{result.fps:.1f}",
        "  slowest, fastest round": f"{min(result.fps_by_round):.1f}, {max(result.fps_by_round):.1f}",
        "  decoding and detectors alone": limit,
        "latency p50, p99": f"{result.latency_p50_ms:.1f}, {result.latency_p99_ms:.1f} ms",
        "first result after": f"{result.first_result_s:.2f} s",
        "peak memory": f"{result.peak_memory_mb:.0f} MB",
        **({"power": f"{result.power_w:.1f} W"} if result.power_w else {}),
        **{f"  {stage}": f"{duration_ms:.2f} ms" for stage, duration_ms in result.stage_durations_ms.items()},
    }


def _print_json(report_type: str, fields: Mapping[str, object]) -> None:
    print_stdout(json.dumps({"type": report_type, "cores": get_cpu_count(), **fields}))


def _print_columns(title: str, columns: Mapping[str, Mapping[str, str]]) -> None:
    """Print a table from `columns`, which maps each header to its cells by row label."""
    labels = next(iter(columns.values()))
    rows = [[label, *(column.get(label, "") for column in columns.values())] for label in labels]
    print_table(f"{title}, {get_cpu_count()} cores", ["", *columns], rows)
