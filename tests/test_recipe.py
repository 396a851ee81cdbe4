import pytest

from augforge.recipe.load import load_recipe, shipped_recipes
from helpers import recipe_error, recipe_file

TEXT = """\
seed: 0
data: data
branches:
  original:
  murky:
    copies: 2
    steps:
      - albumentations:
          transforms:
            - Affine: {rotate: [-15, 15]}
checks:
  - yolo: {lr: 2e-4}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "albumentations",
            "albumentation",
            'recipe.yaml:8: branches.murky.steps[0]: no augmenter "albumentation". Did you mean "albumentations"?',
        ),
        ("copies", "copys", 'recipe.yaml:6: branches.murky.copys: no option "copys". Did you mean "copies"?'),
        ("copies: 2", "copies: two", "recipe.yaml:6: branches.murky.copies: it should be a valid integer"),
        ("copies: 2", "copies: 2\n    count: 9", "recipe.yaml:5: branches.murky: give copies or count, not both"),
        ("rotate", "rotat", "recipe.yaml:10: branches.murky.steps[0].albumentations.transforms[0].Affine.rotat: "),
        ("data: data", "data: {classes: {can: None}}", "recipe.yaml:2: data.classes: to drop a class, write null"),
        ("lr:", "rl:", 'recipe.yaml:12: checks[0].yolo.rl: no option "rl"'),
        ("  original:", "  murky:", 'recipe.yaml:5: "murky" is given twice'),
        ("    copies", "\tcopies", "recipe.yaml:6: not valid YAML"),
        (
            "          transforms",
            "        transforms",
            'recipe.yaml:8: branches.murky.steps[0]: "transforms" stands beside',
        ),
    ],
)
def test_an_error_gives_place_fact_and_remedy(old, new, message):
    assert recipe_error(TEXT.replace(old, new)).startswith(message)


def test_errors_are_listed_together():
    assert len(recipe_error(TEXT.replace("Affine", "Afine").replace("yolo", "yollo")).splitlines()) == 2


def test_exponents_are_numbers_and_no_is_text():
    recipe = load_recipe(recipe_file(TEXT.replace("murky", "no")))
    assert recipe.checks[0].options["lr"] == 0.0002
    assert recipe.branches[1].name == "no"


@pytest.mark.parametrize("saved", [("\ufeff" + TEXT.replace("\n", "\r\n")).encode(), TEXT.encode("utf-16")])
def test_a_recipe_saved_on_windows_is_the_same_recipe(saved):
    assert load_recipe(recipe_file(saved)).resolved() == load_recipe(recipe_file(TEXT)).resolved()


def test_set_reaches_any_value_by_name_or_position():
    changes = ["seed=7", "data.limit=5", "branches.original=null", "checks.yolo.seeds=5"]
    changes += ["branches.murky.steps[0].albumentations.transforms.Affine.rotate=[-1, 1]"]
    recipe = load_recipe(recipe_file(TEXT), changes)
    assert (recipe.seed, recipe.data.path, recipe.data.limit, recipe.checks[0].options["seeds"]) == (7, "data", 5, 5)
    assert [step.options for step in recipe.steps] == [{"transforms": [{"Affine": {"rotate": [-1, 1]}}]}]
    assert [branch.name for branch in recipe.branches] == ["murky"]


def test_an_error_in_set_points_at_the_command_line():
    assert recipe_error(TEXT, "branches.murky.copies=0").startswith("--set branches.murky.copies: it should be")
    assert "expected KEY=VALUE" in recipe_error(TEXT, "seed")


def test_a_recipe_past_the_limits_is_refused():
    assert "limit is 1 MB" in recipe_error(TEXT + "#" * 1_000_000)
    doubling = "".join(f"k{i + 1}: &k{i + 1} [*k{i}, *k{i}]\n" for i in range(40))
    assert "past the limit of 100,000 values" in recipe_error(f"k0: &k0 [1]\n{doubling}")


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_shipped_recipe_is_valid_and_its_resolved_form_means_the_same(name):
    recipe = load_recipe(name)
    recipe.check_boxes()
    assert load_recipe(recipe.resolved()).resolved() == recipe.resolved()
