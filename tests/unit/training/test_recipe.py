import pytest

from edge.errors import UsageError
from edge.models.bundle import Bundle
from edge.training.recipe import STAGE_NAMES, Recipe, build_adaptation_recipe, load_recipe
from tests.support.paths import PROJECT_ROOT

RECIPE_DIRECTORY = PROJECT_ROOT / "engines"
DETECTOR_RECIPE_PATHS = sorted(set(RECIPE_DIRECTORY.glob("*.yaml")) - {RECIPE_DIRECTORY / "verifier.yaml"})


@pytest.mark.parametrize("path", DETECTOR_RECIPE_PATHS, ids=lambda path: path.name)
def test_committed_recipe_shares_data_and_spatial_schedule_with_rt(path):
    recipe = load_recipe(path)
    rt_recipe = load_recipe(RECIPE_DIRECTORY / "rt.yaml")
    assert (recipe.data, recipe.spatial) == (rt_recipe.data, rt_recipe.spatial)


def test_verifier_recipe_trains_the_verifier_and_no_detector():
    recipe = load_recipe(RECIPE_DIRECTORY / "verifier.yaml", build_adaptation_recipe(Bundle.open("rt").manifest))
    assert recipe.verifier.train
    assert not any(getattr(recipe, name).steps for name in STAGE_NAMES)


def test_load_recipe_resolves_person_boxes_relative_to_the_file():
    path = load_recipe(RECIPE_DIRECTORY / "rt.yaml").data.person_boxes
    assert path == RECIPE_DIRECTORY / "person-boxes.jsonl"
    assert path.exists()


def test_override_steps_leaves_disabled_stages_disabled():
    recipe = build_adaptation_recipe(Bundle.open("rt").manifest).override_steps(7)
    stages = (recipe.spatial, recipe.temporal, recipe.refinement, recipe.polish, recipe.flow)
    assert [stage.steps for stage in stages] == [0, 0, 0, 7, 0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"flow": {"steps": 1}}, "motion.flow: liteflownet"),
        ({"mirrored": True, "motion": {"encoding": "silhouette"}}, "motion.encoding: signed"),
    ],
)
def test_recipe_rejects_incompatible_motion_settings(overrides, message):
    with pytest.raises(UsageError, match=message):
        Recipe().apply_overrides(overrides)
