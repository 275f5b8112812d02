"""What programs may rely on. Names may be added here, but never changed or removed."""

import argparse
import importlib
import inspect

import pytest

from quantscope import quant
from quantscope.resources import SAMPLE_CALIBRATION_DATA, SAMPLE_MODEL, SAMPLE_TEST_DATA

SIGNATURES = {
    "inspect": "model * target=None part=None html=None force=False",
    "quantize": "model output=None * recipe=None data=None eval=None task=None threshold=None require=None "
    "dry_run=False verify=True force=False part=None candidate=None html=None save_litert_recipe=None",
    "compare": "original quantized * data=None eval=None task=None threshold=None min_fidelity=None "
    "require=None layers=True part=None html=None node_data=None force=False",
    "tune": "model output=None * data eval=None task=None threshold=None require=None max_size=None "
    "max_ram=None min_fidelity=None min_sqnr=None max_accuracy_drop=None recipe=None target=None "
    "verify=True force=False part=None html=None",
    "load_recipe": "path * model=None part=None",
    "save_recipe": "recipe path * force=False",
    "Data": "paths * labels=None label_column=None mean=None std=None samples=None bgr=False stream=False "
    "state=None tokenizer=None",
    "Recipe": "* mode=dynamic hybrid_scheme=updated min_elements=None weight_type=int8 block_size=None "
    "weight_range=auto activation_range=auto rounding=auto equalize=False smooth=False row_scales=False "
    "io_type=float32 integer_only=False target=litert prune=False strip_names=False strip_provenance=False "
    "custom_ops=() tensors=() operators=() patterns=()",
    "TensorRule": "subgraph=None index=None name=None shape=None type=None "
    "range=None rounding=None granularity=None reason=None author=None",
    "OperatorRule": "index precision subgraph=0 kind=None reason=None author=None",
    "PatternRule": "* name=None scope=None kind=None min_elements=None precision=None type=None range=None "
    "rounding=None granularity=None reason=None author=None",
    "CustomOp": "name weights hybrid=False",
}
DATA_FLAGS = (
    "--data --labels --mean --std --samples --bgr --stream --state --eval --task --threshold --require "
    "--tokenizer"
)
QUANTIZE_FLAGS = (
    f"{DATA_FLAGS} -o --output --c-array --dry-run --no-verify --part --force --json --mode "
    "--hybrid-scheme --weight-type "
    "--weight-range --activation-range --rounding --io-type --min-elements --block-size --integer-only "
    "--smooth --row-scales --prune --strip-names --strip-provenance "
    "--target --custom-op --recipe --save-recipe --save-litert-recipe --html"
)
FLAGS = {
    "inspect": "--target --part --json --html --force",
    "quantize": f"{QUANTIZE_FLAGS} --candidate",
    "compare": f"{DATA_FLAGS} --no-layers --min-sqnr --max-accuracy-drop --min-fidelity "
    "--part --node-data --html --force --json",
    "tune": f"{QUANTIZE_FLAGS} --max-size --max-ram --min-fidelity --min-sqnr --max-accuracy-drop",
}
TARGET = "name findings resolver arena_bytes"
VERIFICATION = "verified reason sqnr_db samples synthetic warnings skipped"


def assert_keys(report, expected):
    """`expected` maps a path of keys, through the first item of any list, to the keys found there."""
    for path, keys in expected.items():
        found = report
        for key in path.split():
            found = found[key][0] if isinstance(found[key], list) else found[key]
        assert set(found) == set(keys.split()), path


def test_the_names():
    assert set(quant.__all__) == {*SIGNATURES, "QuantscopeError"}
    assert issubclass(quant.QuantscopeError, Exception)


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_arguments(name):
    words = []
    for parameter in inspect.signature(getattr(quant, name)).parameters.values():
        words += ["*"] * (parameter.kind is parameter.KEYWORD_ONLY and "*" not in words)
        words.append(
            parameter.name + ("" if parameter.default is parameter.empty else f"={parameter.default}")
        )
    assert " ".join(words) == SIGNATURES[name]


@pytest.mark.parametrize("verb", FLAGS)
def test_the_flags(verb):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"quantscope.quant.cli.{verb}").add_arguments(parser)
    assert {flag for action in parser._actions for flag in action.option_strings} == set(FLAGS[verb].split())


def test_the_keys_of_inspect():
    top = "format description size bytes_by_kind macs min_runtime_version operator_counts signatures metadata"
    assert_keys(
        quant.inspect(SAMPLE_MODEL, target="micro"),
        {
            "": f"{top} packed_files subgraphs target warnings parameters macs_basis health bundle "
            "composite_counts provenance",
            "macs_basis": "shapes note",
            "bytes_by_kind": "weights scales names rest",
            "signatures": "key subgraph inputs outputs",
            "packed_files": "name bytes",
            "subgraphs": "name inputs outputs operators tensors",
            "subgraphs operators": "index kind composite version inputs outputs macs weight_bytes",
            "subgraphs tensors": "index name type shape bytes scales",
            "target": TARGET,
        },
    )


def test_the_keys_of_quantize_and_compare(tmp_path):
    report = quant.quantize(SAMPLE_MODEL, tmp_path / "out")
    top = "output mode original_size size weights quantized_weights min_runtime_version target verification"
    assert_keys(
        report,
        {
            "": f"{top} notes warnings recipe tensors operators task verdict part ports",
            "verification": VERIFICATION,
            "target": TARGET,
            "verdict": "grade reasons",
            "verdict reasons": "code text",
            "tensors": "subgraph index name shape original_type type reason annotation",
            "operators": "subgraph index kind kernel reason",
        },
    )
    assert_keys(
        quant.inspect(tmp_path / "out", target="micro"),
        {"target findings": "subgraph operator kind effect reason"},
    )
    top = (
        "samples synthetic xnnpack size latency_ms agreement accuracy accuracy_interval outputs layer_samples"
    )
    assert_keys(
        quant.compare(SAMPLE_MODEL, report["output"], data=quant.Data(SAMPLE_TEST_DATA, samples=20)),
        {
            "": f"{top} layers most_changed notes warnings unmet_limits task verdict",
            "size original": "total weights scales names rest",
            "latency_ms": "original quantized",
            "accuracy": "original quantized",
            "accuracy_interval": "original quantized drop",
            "outputs": "name signature sqnr_db largest_error",
            "layers": "name kind subgraph operator sqnr_db own_sqnr_db largest_error",
            "most_changed": "name sqnr_db label original quantized",
        },
    )


def test_the_keys_of_tune(tmp_path):
    data = quant.Data(SAMPLE_CALIBRATION_DATA, samples=16)
    assert_keys(
        quant.tune(SAMPLE_MODEL, tmp_path / "out", data=data, max_size="50kB", recipe=quant.Recipe()),
        {
            "": "met output mode size arena_bytes final verification recipe points ports notes warnings "
            "task verdict",
            "final": "samples sqnr_db agreement accuracy fidelity",
            "final accuracy": "original quantized",
            "points": "mode reference size arena_bytes samples sqnr_db agreement accuracy fidelity",
            "verification": VERIFICATION,
        },
    )
