"""Tells samples from models and recipes by their path, as when they are dropped on the window."""

from pathlib import Path

from quantscope.quant.samples.folders import CLIP_SUFFIXES, IMAGE_SUFFIXES

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
DATA_SUFFIXES = (".npy", ".npz", *TABLE_SUFFIXES, *CLIP_SUFFIXES, *IMAGE_SUFFIXES)


def is_media(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES + CLIP_SUFFIXES or path.is_dir()


def is_data(path: Path) -> bool:
    return path.suffix.lower() in DATA_SUFFIXES or path.is_dir()
