"""The edge-eval command."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.cli.command import create_command
from edge.cli.options import BackendOption, ConfigOption, JsonOption, Mode, ModelOptions, ModeOption, PrecisionOption
from edge.core.types import METHODS
from edge.errors import UsageError

if TYPE_CHECKING:
    from edge.config.site import CameraSettings, SourceSettings
    from edge.models.resolution import ResolvedConfig

logger = logging.getLogger(__name__)


def evaluate_models(
    data: Annotated[Path, typer.Argument(help="A CSV list of clips, or a directory that holds fight/ and normal/.")],
    folds: Annotated[
        list[int] | None,
        typer.Option("--fold", min=0, max=4, help="Repeatable. Default: fold 0, or with no folds every unseen clip."),
    ] = None,
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", metavar="NAME", help="Repeatable. Default: all.")
    ] = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIRECTORY", help="Save each clip's score and the plots here.")
    ] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="The camera in --config whose zones, masks and threshold apply.")
    ] = None,
    with_sweep: Annotated[bool, typer.Option("--sweep", help="Also try every pooling at five cache sizes.")] = False,
    as_json: JsonOption = False,
    mode: ModeOption = Mode.rt,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME|DIRECTORY", help="A model to measure. Repeat it to compare several."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME[=DIRECTORY]",
            help=f"Compare methods in one table: all, {', '.join(METHODS)}. Repeatable.",
        ),
    ] = None,
    config: ConfigOption = None,
    backend: BackendOption = None,
    precision: PrecisionOption = None,
) -> int:
    """Measure accuracy and false alarms on clips labelled fight or normal."""
    from edge.cli.console import print_stderr, show_progress_bars
    from edge.cli.tables import print_auc_gain, print_dataset_metrics, print_sweep, print_wrong_clips
    from edge.cli.unreadable import UnreadableClips
    from edge.datasets.clips import read_clips, select_camera_clips
    from edge.datasets.selection import select_evaluation_clips
    from edge.evaluation.clip_scores import summarize_clip
    from edge.evaluation.model_evaluation import evaluate_model
    from edge.evaluation.output_files import prepare_output_directory, save_output_files
    from edge.evaluation.report import compute_dataset_metrics, estimate_auc_gain, group_by_dataset
    from edge.models.training_clips import read_training_fingerprints
    from edge.pipeline.recognizer import Recognizer

    options = ModelOptions(mode=mode, config=config, backend=backend, precision=precision)
    if methods:
        from edge.cli.comparison import compare_methods

        if output_directory or with_sweep or camera:
            raise UsageError("--out, --sweep and --camera cannot be combined with --method")
        return compare_methods(data, folds or [], datasets or [], methods, models or [], options, as_json)

    configs_by_model = {name: replace(options, model=name).resolve_config() for name in models or []}
    if not configs_by_model:
        default_config = options.resolve_config()
        configs_by_model[default_config.bundle.name] = default_config
    settings, source_settings = _select_camera_settings(next(iter(configs_by_model.values())), camera)
    training_fingerprints = {
        fingerprint
        for resolved in configs_by_model.values()
        for fingerprint in read_training_fingerprints(resolved.bundle.directory)
    }
    clips = select_camera_clips(read_clips(data), camera) if camera else read_clips(data)
    if not clips:
        raise UsageError(f"{data} has no readable clips{f' of {camera}' if camera else ''}")
    clips = select_evaluation_clips(clips, folds or [], datasets or [], training_fingerprints)
    if output_directory:
        input_paths = [data, *(clip.listed_path for clip in clips), *([config] if config else [])]
        prepare_output_directory(output_directory, input_paths)

    unreadable = UnreadableClips(as_json)
    evaluations = {}
    for name, resolved in configs_by_model.items():
        with Recognizer(resolved) as recognizer, show_progress_bars() as create_progress:
            evaluation = evaluations[name] = evaluate_model(
                recognizer,
                clips,
                settings,
                create_progress("Analysing clips"),
                unreadable.report_clip,
                source_settings=source_settings,
                with_curve=bool(output_directory),
                with_sweep=with_sweep,
            )
        clips = [result.clip for result in evaluation.results]
        results_by_dataset = group_by_dataset(evaluation.results)
        metrics = [compute_dataset_metrics(dataset, results) for dataset, results in results_by_dataset.items()]
        print_dataset_metrics(name, metrics, as_json)
        print_wrong_clips(name, list(map(summarize_clip, evaluation.results)), as_json)
        if evaluation.sweep_rows:
            print_sweep(name, evaluation.sweep_rows, as_json)

    reference_name, *other_names = evaluations
    readable_clips = set(clips)
    for name in other_names:
        results, reference_results = (
            [result for result in evaluations[key].results if result.clip in readable_clips]
            for key in (name, reference_name)
        )
        if gain := estimate_auc_gain(results, reference_results):
            print_auc_gain(name, reference_name, gain, as_json)
    if output_directory:
        print_stderr(f"saved {', '.join(save_output_files(evaluations, output_directory))} in {output_directory}")
    return unreadable.report_total()


def _select_camera_settings(
    resolved: "ResolvedConfig", camera_name: str | None
) -> "tuple[CameraSettings, SourceSettings]":
    """Return the settings of `camera_name`, or else those that all configured cameras share."""
    from edge.config.site import CameraSettings, SourceSettings

    cameras = [resolved.config.get_camera(camera_name)] if camera_name else resolved.config.cameras
    all_settings = [(resolved.overrides.get_settings(camera.name), camera.source_settings) for camera in cameras]
    defaults = CameraSettings(), SourceSettings()
    if all(settings == defaults for settings in all_settings):
        return defaults
    if len(set(all_settings)) > 1:
        names = ", ".join(camera.name for camera in cameras)
        raise UsageError(f"the config's cameras differ in their settings; choose one with --camera: {names}")
    logger.info("applying the settings of the camera %s", cameras[0].name)
    return all_settings[0]


app = create_command(evaluate_models)
