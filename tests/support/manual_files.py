"""The files that the manual's examples name. Each function writes one model and its samples into a folder."""

import shutil

import numpy as np
from PIL import Image

from quantscope.resources import SAMPLE_CALIBRATION_DATA, SAMPLE_MODEL, SAMPLE_TEST_DATA
from support import bundles, misleading
from support import transformers as tiny
from support.builder import save


def classifier(folder):
    shutil.copy(SAMPLE_MODEL, folder / "model.tflite")
    shutil.copy(SAMPLE_CALIBRATION_DATA, folder / "calibration.npz")
    shutil.copy(SAMPLE_TEST_DATA, folder / "test.npz")


def clone(folder):
    shutil.copytree(SAMPLE_MODEL.parent, folder / "resources")


def detector(folder):
    case = misleading.pixels_beside_scores()
    save(case.model, folder / "detector.tflite")
    for seed, name in enumerate(("photos", "test-photos")):
        (folder / name).mkdir()
        for number, scene in enumerate(case.draw(32, seed)):
            Image.fromarray((scene * 255).astype(np.uint8)).save(folder / name / f"{number}.png")


def language_model(folder):
    model = save(tiny.cached_decoder(), folder / "chat.tflite").read_bytes()
    bundles.litertlm(folder / "chat.litertlm", model, tiny.decoder_tokenizer().encode())
    for seed, name in enumerate(("calibration.txt", "test.txt")):
        (folder / name).write_text(tiny.corpus(16, seed), encoding="utf-8")


BY_MODEL = {
    "model.tflite": classifier,
    "resources/digits.tflite": clone,
    "detector.tflite": detector,
    "chat.litertlm": language_model,
}
