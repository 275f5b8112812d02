"""Paths as they are typed. `Path` alone would hide two slips."""

import argparse
import os
from pathlib import Path


def has_separator(typed: str) -> bool:
    return "/" in typed or os.sep in typed


def input_path(typed: str) -> Path:
    if not typed:  # an unset shell variable would otherwise mean the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(typed)


def add_part_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--part",
        metavar="NAME",
        help="which model of a .litertlm or .task bundle; by default its language model, or else its largest",
    )


def add_html_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", type=output_path, metavar="FILE", help="write a self-contained report")


def output_path(typed: str) -> Path:
    if has_separator(typed[-1:]):  # a folder that does not exist would otherwise become the file's name
        raise argparse.ArgumentTypeError(f"{typed!r} is a folder; give the output a file name")
    return input_path(typed)
