"""`quantize` on a project, and what carries over to another model."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant import OperatorRule, PatternRule, QuantscopeError, Recipe, TensorRule
from quantscope.quant.base.progress import SILENT
from quantscope.quant.cli.main import main
from quantscope.quant.project import digests
from quantscope.quant.project.carrying import carried_over
from quantscope.quant.project.exporting import file_names
from quantscope.quant.project.file import read_project, write_project
from quantscope.quant.project.project import Candidate, DataSet, ModelFile, Project
from quantscope.quant.recipe.wording import differences
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model
from support.builder import Graph, save, small_cnn

HALF = Recipe(mode="float16", tensors=[TensorRule(name="stem/filter", type="float32")])


@pytest.fixture
def project(tmp_path):
    model = read_model(save(small_cnn(), tmp_path / "net.tflite"))
    np.save(tmp_path / "x.npy", np.ones((2, 8, 8, 3), np.float32))
    request = DataRequest((DataPath(tmp_path / "x.npy"),))
    content = Project(
        digests.model_file(model, SILENT),
        evaluation=DataSet.of(request, digests.contents(request, SILENT)),
        chosen="half",
        candidates=(Candidate("plain", Recipe(rounding="nearest")), Candidate("half", HALF)),
    )
    write_project(content, tmp_path / "work.quantscope")
    return tmp_path / "work.quantscope"


def test_flags_override_the_project_which_is_never_replaced(project, capsys):
    def run(*flags):
        return main(["quantize", str(project), "--no-verify", "--force", *map(str, flags)])

    content = project.read_bytes()
    assert run() == run("--candidate", "plain", "--mode", "weight-only") == 0
    assert sorted(path.name for path in project.parent.glob("net.*.tflite")) == [
        "net.float16.tflite",
        "net.weight-only.tflite",
    ]
    assert "warning" not in capsys.readouterr().err
    assert run("-o", project) == run("--save-recipe", project) == run("--candidate", "plane") == 1
    assert 'Did you mean "plain"' in capsys.readouterr().err and project.read_bytes() == content
    assert main(["inspect", str(project)]) == 1 and "it is a project" in capsys.readouterr().err
    with pytest.raises(QuantscopeError, match="It is a project"):
        quant.load_recipe(project)
    with pytest.raises(QuantscopeError, match="no project"):
        quant.quantize(project.with_name("net.tflite"), candidate="plain")


def test_a_change_warns_and_a_missing_file_is_an_error(project):
    model = small_cnn(seed=1)
    next(tensor for tensor in model.tensors() if tensor.name == "stem/filter").name = "renamed"
    save(model, project.with_name("net.tflite"))
    np.save(project.with_name("x.npy"), np.zeros((2, 8, 8, 3), np.float32))
    said = " ".join(quant.quantize(project, dry_run=True, verify=False)["warnings"])
    assert "net.tflite has changed" in said and "x.npy have changed" in said
    assert "The rule for stem/filter (float32) is set aside" in said
    other = project.with_name("x.npy").rename(project.with_name("y.npy"))
    with pytest.raises(QuantscopeError, match=r"x\.npy is missing.*--eval"):
        quant.quantize(project, dry_run=True, verify=False)
    assert quant.quantize(project, dry_run=True, verify=False, eval=other)["mode"] == "float16"
    project.with_name("net.tflite").unlink()
    with pytest.raises(QuantscopeError, match=r"net\.tflite is missing"):
        quant.quantize(project)


def dense(*layers):
    graph = Graph()
    x = graph.input((1, 8))
    for name, units in layers:
        x = graph.dense(x, units, name=name)
    return graph.model(x)


@pytest.mark.parametrize(
    ("layers", "tensors", "operators", "unfit"),
    [
        ([("dense_1", 8), ("dense_2", 4)], [(1, "dense_1"), (4, "dense_2")], 1, 0),  # numbered anew
        ([("dense", 8), ("dense_1", 5)], [(1, "dense")], 1, 1),  # more classes
        ([("new", 8), ("dense", 8), ("dense_1", 4)], [(4, "dense"), (7, "dense_1")], 0, 1),
    ],
)
def test_rules_follow_their_tensors_or_are_set_aside(tmp_path, layers, tensors, operators, unfit):
    earlier, later = dense(("dense", 8), ("dense_1", 4)), dense(*layers)
    rules = [TensorRule(0, 1, "dense", (8, 8), range=(-1, 1)), TensorRule(0, 4, "dense_1", (4, 8), "int4")]
    recipe = Recipe(tensors=rules, operators=[OperatorRule(1, "float32")], patterns=[PatternRule(name="^z")])
    project = Project(ModelFile(tmp_path, structure=digests.structure(earlier)), recipe=recipe)
    carried, remarks = carried_over(project, later)
    found = carried.recipe_of()
    assert [(rule.index, rule.name) for rule in found.tensors] == tensors and len(
        found.operators
    ) == operators
    said = remarks[carried.chosen]
    assert len(said) == unfit + 2 and "matches no layer" in said[-2] and "earlier weights" in said[-1]
    moved = replace(carried, model=ModelFile(tmp_path, structure=digests.structure(later)))
    assert carried_over(moved, earlier)[0].recipe_of() == recipe


def test_a_folders_digest_follows_its_samples_alone(tmp_path):
    def digest(folder):
        return digests.contents(DataRequest((DataPath(folder),)), SILENT)

    (folder := tmp_path / "a").mkdir()
    np.save(folder / "x.npy", np.ones(4))
    first = digest(folder)
    (folder / "work.quantscope").write_text("{}")
    assert digest(shutil.copytree(folder, tmp_path / "b")) == first
    np.save(folder / "x.npy", np.zeros(4))
    assert digest(folder) not in (first, None)


def test_samples_never_get_the_digest_of_a_file_that_has_changed_since(project):
    model, path = read_model(project.with_name("net.tflite")), project.with_name("x.npy")
    samples = open_samples(model, DataRequest((DataPath(path),)))
    np.save(path, np.zeros((3, 8, 8, 3), np.float32))
    assert digests.data_set(samples, SILENT).sha256 is None


def test_other_samples_that_lack_the_projects_description_get_a_warning(project):
    kept, path = read_project(project), project.with_name("x.npy")
    write_project(replace(kept, evaluation=replace(kept.evaluation, std=(255.0,))), project)
    for data, is_warned in ((path, True), (quant.Data(path, std=128), False)):
        said = " ".join(quant.quantize(project, dry_run=True, verify=False, eval=data)["warnings"])
        assert ("the project's were read with --std" in said) == is_warned


def test_names_become_different_files_in_one_folder(project):
    model = read_model(project.with_name("net.tflite"))
    assert file_names(model, ["A/b", "a b", "../..", "é:1"]) == [
        f"net.{word}.tflite" for word in ("a-b", "a-b-2", "candidate", "é-1")
    ]


def test_the_differences_of_two_recipes():
    some, others = PatternRule(name="a", type="int4"), PatternRule(kind="ADD", precision="float32")
    first = replace(HALF, io_type="int8", patterns=[some, others])
    second = Recipe(operators=[OperatorRule(2, "int4", kind="CONV_2D")], patterns=[others, some])
    assert differences(first, second) == [
        ("mode", "float16", "dynamic"),
        ("stem/filter", "float32", "no rule"),
        ("CONV_2D #2", "no rule", "int4"),
        ("order of the patterns", "all ADD layers last", 'layers matching "a" last'),
    ]
