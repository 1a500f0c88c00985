"""The `edge-train` command."""

from pathlib import Path
from typing import Annotated

import typer

from edge.cli.command import create_command
from edge.cli.options import MethodOption
from edge.core.types import TWO_STAGE_METHOD, BaselineMethod
from edge.errors import UsageError


def train_model(
    data: Annotated[
        Path,
        typer.Argument(
            help="A CSV list of clips, a directory or ZIP of fight/ and normal/, or a YOLO dataset's YAML file."
        ),
    ],
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIRECTORY", help="A new directory for the bundle.")
    ],
    recipe_path: Annotated[
        Path | None, typer.Option("--recipe", metavar="FILE", help="Overrides of the default recipe.")
    ] = None,
    start_model: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Adapt a bundle (default, or a directory), or start from an Ultralytics .pt file.",
        ),
    ] = None,
    step_count: Annotated[
        int | None, typer.Option("--steps", min=1, help="The steps of each stage, overriding the recipe.")
    ] = None,
    method: MethodOption = TWO_STAGE_METHOD,
) -> None:
    """Train a model bundle. After an interruption, the same command resumes from the last checkpoint."""
    if not data.exists():
        raise UsageError(f"{data}: no such file or directory")
    if method == TWO_STAGE_METHOD:
        _train_two_stage_model(data, recipe_path, start_model, step_count, output_directory)
    else:
        _train_baseline_model(method, data, recipe_path, start_model, step_count, output_directory)


def _train_two_stage_model(
    data_path: Path, recipe_path: Path | None, start_model: str | None, step_count: int | None, output_directory: Path
) -> None:
    from edge.cli.console import print_stderr, show_progress_bars
    from edge.cli.tables import print_dataset_metrics
    from edge.models.bundle import DEFAULT_MODEL, Bundle
    from edge.training.recipe import Recipe, build_adaptation_recipe, load_recipe

    start_path = Path(start_model) if start_model else None
    recipe = Recipe()
    if start_model and not Path(start_model).is_file():
        parent = Bundle.open(DEFAULT_MODEL if start_model == "default" else start_model)
        start_path = parent.directory
        recipe = build_adaptation_recipe(parent.manifest)
    if recipe_path:
        recipe = load_recipe(recipe_path, recipe)
    if step_count:
        recipe = recipe.override_steps(step_count)

    # Importing torch takes seconds, so the arguments are validated first.
    from edge.training.pipeline import train_bundle

    with show_progress_bars() as progress_factory:
        metrics = train_bundle(data_path, recipe, start_path, output_directory, progress_factory)
    if metrics:
        print_dataset_metrics(output_directory.name, metrics, as_json=False)
        print_stderr(f"these clips were not trained on{'; the settings were fitted on them' if recipe.fit else ''}")
    print_stderr(f"done; try it with: edge-run --model {output_directory.absolute()} --camera SOURCE")


def _train_baseline_model(
    method: BaselineMethod,
    data_path: Path,
    recipe_path: Path | None,
    start_model: str | None,
    step_count: int | None,
    output_directory: Path,
) -> None:
    from edge.cli.console import print_stderr, show_progress_bars
    from edge.cli.tables import print_comparison
    from edge.training.baselines.pipeline import train_baseline
    from edge.training.baselines.recipe import load_baseline_recipe

    recipe = load_baseline_recipe(method, recipe_path, step_count)
    start_path = Path(start_model) if start_model else None
    with show_progress_bars() as progress_factory:
        rows = train_baseline(method, data_path, recipe, start_path, output_directory, progress_factory)
    if rows:
        print_comparison(rows, as_json=False)
        print_stderr("these clips were not trained on; the score calibration was fitted on them")
    print_stderr(f"done; try it with: edge-scan --method {method} --model {output_directory.absolute()} PATH")


app = create_command(train_model)
