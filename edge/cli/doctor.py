"""edge-doctor"""

import json
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.command import CameraCommand, create_command
from edge.cli.options import (
    BackendOption,
    CaFileOption,
    CertificateOption,
    ConfigOption,
    JsonOption,
    Mode,
    ModelOption,
    ModelOptions,
    ModeOption,
    PrecisionOption,
)
from edge.diagnostics.result import CheckResult

STATUS_STYLES = {"ok": None, "warning": "yellow", "problem": "bold red"}


def run_diagnostics(
    camera_arguments: Annotated[
        list[str] | None,
        typer.Option(
            "--camera", metavar="SOURCE", help="A camera to check. Default: the config's, else every /dev/video device."
        ),
    ] = None,
    ca_file: CaFileOption = None,
    certificate_sha256: CertificateOption = None,
    as_json: JsonOption = False,
    mode: ModeOption = Mode.rt,
    model: ModelOption = None,
    config: ConfigOption = None,
    backend: BackendOption = None,
    precision: PrecisionOption = None,
) -> int:
    """Check this machine, its cameras and its speed, and print a remedy for each problem."""
    from edge.diagnostics.cameras import check_cameras
    from edge.diagnostics.system import check_system
    from edge.diagnostics.throughput import check_throughput
    from edge.service.camera_spec import select_cameras
    from edge.video.factory import open_camera, open_source

    options = ModelOptions(mode=mode, model=model, config=config, backend=backend, precision=precision)
    site_config = options.resolve_config().config
    cameras = select_cameras(site_config, camera_arguments or [])
    source_factories = [
        partial(open_source, camera, ca_file=ca_file, certificate_sha256=certificate_sha256 or ())
        if isinstance(camera, str)
        else partial(open_camera, camera, config.parent if config else Path())
        for camera in cameras
    ]
    has_problem = False
    for result in chain(
        check_system(site_config.storage_directory),
        check_cameras(source_factories, sorted(Path("/dev").glob("video*"))),
        check_throughput(options.load_recognizer, len(cameras)),
    ):
        has_problem |= result.status == "problem"
        _print_result(result, as_json)
    return int(has_problem)


def _print_result(result: CheckResult, as_json: bool) -> None:
    from edge.cli.console import print_stdout
    from edge.utils.text import escape_unprintable

    if as_json:
        fields = {"subject": result.subject, "seen": result.detail, "verdict": result.status, "remedy": result.remedy}
        print_stdout(json.dumps({"type": "finding", **fields}))
        return
    print_stdout(
        escape_unprintable(f"{result.status:8}{result.subject}: {result.detail}"), STATUS_STYLES[result.status]
    )
    if result.remedy:
        print_stdout(escape_unprintable(f"{'':8}-> {result.remedy}"))


app = create_command(run_diagnostics, CameraCommand)
