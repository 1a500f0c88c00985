"""edge-bench"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from edge.cli.command import create_command
from edge.cli.options import (
    BackendOption,
    ConfigOption,
    JsonOption,
    Mode,
    ModelOption,
    ModelOptions,
    ModeOption,
    PrecisionOption,
)
from edge.errors import UsageError
from edge.utils.filesystem import DEMO_CLIP


def run_benchmark(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Clips or directories. Default: the demo clip.")
    ] = None,
    with_peer: Annotated[
        bool, typer.Option("--peer", help="Also measure Ultralytics on OpenVINO (needs the train extra).")
    ] = False,
    camera_count: Annotated[
        int | None, typer.Option("--cameras", min=1, max=64, help="Measure this many live cameras instead.")
    ] = None,
    with_scan: Annotated[bool, typer.Option("--scan", help="Measure edge-scan on 720p recordings instead.")] = False,
    still_ratio: Annotated[
        float, typer.Option("--still", min=0, max=0.99, help="The ratio of time without motion.")
    ] = 0,
    duration_s: Annotated[int, typer.Option("--seconds", min=2, max=3600, help="The duration of the video.")] = 60,
    round_count: Annotated[int, typer.Option("--rounds", min=1, max=100, help="The number of runs per candidate.")] = 3,
    as_json: JsonOption = False,
    mode: ModeOption = Mode.rt,
    model: ModelOption = None,
    config: ConfigOption = None,
    backend: BackendOption = None,
    precision: PrecisionOption = None,
) -> None:
    """Measure speed, latency and memory: on one 640x360 file, on many cameras, or on an archive."""
    if with_peer + bool(camera_count) + with_scan > 1:
        raise UsageError("pass only one of --peer, --cameras and --scan")

    from edge.benchmark import footage, live, runner, scan, throughput
    from edge.cli import bench_report
    from edge.cli.console import show_progress_bars
    from edge.video.file import expand_video_paths

    clip_paths = expand_video_paths(paths or [DEMO_CLIP])
    options = ModelOptions(mode=mode, model=model, config=config, backend=backend, precision=precision)
    bundle = options.resolve_config().bundle
    with TemporaryDirectory() as temporary_directory:
        video_path = Path(temporary_directory) / "concatenated.mp4"
        write_video = partial(footage.concatenate_clips, clip_paths, output_path=video_path, still_ratio=still_ratio)
        if camera_count:
            write_video(live.compute_video_duration_s(duration_s), rate_hz=footage.CAMERA_RATE_HZ)
            live_results = live.run_live_benchmark(options.resolve_config, video_path, duration_s, camera_count)
            bench_report.print_live_results(live_results, as_json)
        elif with_scan:
            write_video(duration_s, size_wh=footage.SCAN_FRAME_SIZE_WH, rate_hz=footage.CAMERA_RATE_HZ)
            scan_results = scan.run_scan_benchmark(options.resolve_config, video_path, duration_s)
            bench_report.print_scan_results(scan_results, as_json)
        else:
            candidates: dict[str, runner.TrialFunction] = {
                "edge-avd": partial(throughput.run_product_trial, options.resolve_config)
            }
            with show_progress_bars() as create_progress:
                write_video(duration_s)
                if with_peer:
                    candidates |= runner.prepare_peers(bundle)
                results = runner.run_rounds(candidates, video_path, round_count, create_progress("Measuring"))
            bench_report.print_throughput_results(results, duration_s * footage.ANALYSIS_RATE_HZ, as_json)


app = create_command(run_benchmark)
