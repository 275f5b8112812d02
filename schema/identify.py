"""Says what a file is, by its content, when it is not a model that we read."""

import re
from pathlib import Path

PROJECT_SUFFIX = ".quantscope"
_MODEL_SUFFIXES = (".pb", ".task", ".litertlm")


def _how_to_convert(call: str) -> str:
    return f"Convert it with tf.lite.TFLiteConverter.{call}.convert() and open the result"


SAVED_MODEL = "it is a TensorFlow SavedModel. " + _how_to_convert("from_saved_model(folder)")
_KERAS = "it is a Keras model. " + _how_to_convert("from_keras_model(keras.models.load_model(path))")
NOT_A_MODEL = "it is not a TFLite model or a frozen GraphDef. Convert it to .tflite first"
_TEXT_GRAPH = (
    "it is a GraphDef in text form (.pbtxt). Parse it with google.protobuf.text_format.Parse(text, "
    "tf.compat.v1.GraphDef()), save its SerializeToString() as a .pb file and open that"
)
_ONNX = (
    "it is not a TFLite model or a frozen GraphDef; it looks like an ONNX model. "
    "Convert it to .tflite first, for example with onnx2tf"
)
_COMMENTS = rb"(?:\s|#[^\n]*\n)*"
# Both start with a version number, which is 1 for a SavedModel and at least 3 for ONNX.
_SAVED_MODEL_START = re.compile(rb"\x08\x01\x12[\x80-\xff]*[\x00-\x7f][\x0a\x12]")
_ONNX_START = re.compile(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]")


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def describe_folder(path: Path) -> str:
    if (path / "saved_model.pb").exists() or (path / "saved_model.pbtxt").exists():
        return SAVED_MODEL
    return "it is a folder. Choose a model file"


def describe_other_file(head: bytes) -> str | None:
    """What the file is and what to do about it, if its first bytes give it away."""
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not head:
        return "the file is empty. Download or copy it again"
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Run `git lfs pull` in its repository to get the real file"
    if text.startswith((b"<!doctype html", b"<html", b"<head", b"<body")):
        return "it is an HTML page, not the model. Download the raw file instead of the page about it"
    if re.match(rb'{\s*"format":\s*"quantscope-project"', text):
        return (
            f"it is a project, not a model. Only the window and quantize open one, as a {PROJECT_SUFFIX} file"
        )
    if re.match(_COMMENTS + rb"(node|library|versions)\s*:?\s*[{<]", text):
        return _TEXT_GRAPH
    if re.match(_COMMENTS + rb"(saved_model_schema_version:|meta_graphs\s*{)", text):
        return SAVED_MODEL
    if head.startswith(b"\x89HDF"):
        return _KERAS
    if head.startswith(b"\x1f\x8b"):
        return "it is a gzip archive. Unpack it and open the model inside"
    if head.startswith(b"PK\x05\x06"):
        return describe_zip([])
    return None


def describe_other_protobuf(head: bytes) -> str | None:
    if _SAVED_MODEL_START.match(head):
        return SAVED_MODEL
    return _ONNX if _ONNX_START.match(head) else None


def describe_zip(names: list[str]) -> str:
    """For one that holds no TFLite model."""
    if "model.weights.h5" in names:
        return _KERAS
    models = [name for name in names if name.lower().endswith(_MODEL_SUFFIXES)]
    if not models:
        return "it is a zip archive with no model in it"
    return f"it is a zip archive holding {', '.join(models[:20])}. Unzip it and open one model"
