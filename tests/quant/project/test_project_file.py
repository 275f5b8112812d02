import math
from pathlib import Path, PureWindowsPath

import pytest

from quantscope.quant import QuantscopeError
from quantscope.quant.project.file import read_project, write_project
from quantscope.quant.project.paths import other_shares
from quantscope.quant.project.project import Candidate, ModelFile, Project
from quantscope.quant.samples.request import DataPath, DataRequest

VERSION_1 = Path(__file__).with_name("project_v1.quantscope").read_text("utf-8")  # never edit it


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path.resolve() / "work").mkdir()
    return folder / "p.quantscope"


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_version_1_opens_whole_and_is_written_the_same(path, encoding, newline):
    path.write_text(VERSION_1, encoding, newline=newline)
    project, folder = read_project(path), path.parent
    paths = DataPath(folder / "données"), DataPath(folder.parent / "more.npz", "encode")
    assert project.calibration.request == DataRequest(
        paths,
        folder / "labels.csv",
        "2",
        (1, 2, 3.5),
        (255,),
        200,
        True,
        (("state_out", "state_in"),),
        True,
        folder / "models" / "tokenizer.json",
    )
    assert (
        project.recipe_of().tensors[0].author == "tune" and project.candidates[0].figures.sqnr_db == math.inf
    )
    best = project.tune.search.tuning(project.tune.goal).best
    assert (best.trial.size, best.trial.score.fidelity, best.trial.score.accuracy.lost) == (59000, 0.98, 2)
    write_project(project, path)
    assert path.read_bytes() == VERSION_1.encode()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "has version 2.*Update Quantscope"),
        ('"version": 1', '"version": "1"', "whole number"),
        ('"version": 2', '"version": 9', 'In "recipe" of entry 1 of "candidates": Its "version" is 9'),
        ('"format": "quantscope-project",', "", "some other file"),
        ('"mean"', '"Mean"', 'not a key of "calibration". Did you mean "mean"'),
        ("[255.0]", "255", '"std" of "calibration" must be a list'),
        ('"limit": 200', '"limit": true', "whole number"),
        ('"limit": 200', '"limit": 200, "limit": 5', "given twice"),
        ('"limit": 200,', '"limit": 200', "not valid JSON.*line 20"),
        ('"chosen": "small"', '"chosen": "smal"', 'Did you mean "small"'),
        ('"chosen": "small"', '"chosen": "theirs"', "finished file"),
        ('"chosen": "small"', '"chosen": "small", "recipe": {}', "not both"),
        ('"name": "theirs"', '"name": "small"', "Two candidates"),
        (', "file": "theirs.tflite"', "", 'needs a "recipe"'),
        ('"grade": "good"', '"grade": ["good"]', "one of good"),
        ('"size": 92720,', "", '"size" is missing'),
        ('"threshold": 0.25', '"threshold": 25', "probability"),
        ('"labels.csv"', '"a\\u0000b"', "a path"),
        ('  "chosen"', '<<<<<<< HEAD\n  "chosen"', "merge conflict at line 39"),
    ],
)
def test_a_fault_is_named(path, old, new, message):
    path.write_text(VERSION_1.replace(old, new, 1), "utf-8")
    with pytest.raises(QuantscopeError, match=message):
        read_project(path)


def test_a_file_that_is_cut_off_anywhere_says_so(path):
    for length in range(0, len(VERSION_1) - 1, 13):
        path.write_text(VERSION_1[:length], "utf-8")
        with pytest.raises(QuantscopeError, match="cut off" if length else "empty"):
            read_project(path)


def test_save_as_keeps_the_paths_true_and_a_windows_path_is_understood(path):
    path.write_text(VERSION_1.replace("models/net", r"models\\net"), "utf-8")
    project = read_project(path)
    assert project.model.path == path.parent / "models" / "net.task"
    write_project(project, above := path.parent.with_name("above.quantscope"))
    assert read_project(above) == project and '"work/models/net.task"' in above.read_text("utf-8")
    apart = Project(ModelFile(Path(path.anchor, "elsewhere", "m.tflite")))
    write_project(apart, path)
    assert read_project(path.rename(above.with_name("moved.quantscope"))) == apart


def test_the_network_shares_that_a_project_names_are_known_before_any_is_touched():
    theirs = Candidate("theirs", file=PureWindowsPath("//other/models/m.tflite"))
    project = Project(ModelFile(PureWindowsPath("//SERVER/share/m.tflite")), candidates=(theirs,))
    assert other_shares(project, PureWindowsPath("//server/share/p.quantscope")) == [r"\\other\models"]
    assert len(other_shares(project, PureWindowsPath("C:/work/p.quantscope"))) == 2
    assert not other_shares(Project(ModelFile(PureWindowsPath("D:/m.tflite"))), PureWindowsPath("C:/p"))
