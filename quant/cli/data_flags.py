"""The flags that name samples, shared by every verb that takes data."""

import argparse
import math
from os.path import lexists
from pathlib import Path

from quantscope.quant.cli.paths import input_path
from quantscope.quant.samples.request import DataError, DataPath, DataRequest


def add_data_flags(parser: argparse.ArgumentParser, required: bool = False) -> None:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data",
        action="append",
        required=required,
        type=_data_path,
        metavar="[SIGNATURE=]PATH",
        help="samples: .npy, .npz, .csv, images or sound clips, or a folder or .zip of them; repeatable",
    )
    group.add_argument(
        "--labels",
        type=_labels,
        metavar="FILE[:COLUMN]",
        help="classes, by file name or in order: .csv, .txt or .npy",
    )
    group.add_argument(
        "--mean",
        type=numbers,
        help="the model sees (x - mean) / std; one value, or one for each channel: 1,2,3",
    )
    group.add_argument("--std", type=numbers, help="as --mean; 255 turns pixels into 0 to 1")
    group.add_argument("--samples", type=_count, metavar="N", help="use at most N samples for each signature")


def data_request(arguments: argparse.Namespace) -> DataRequest | None:
    """None without --data, when `arguments.samples` may still say how many synthetic samples to make."""
    if not arguments.data:
        for flag in ("labels", "mean", "std"):
            if getattr(arguments, flag) is not None:
                raise DataError(f"--{flag} describes samples, so it needs --data.")
        return None
    path, column = arguments.labels or (None, None)
    return DataRequest(tuple(arguments.data), path, column, arguments.mean, arguments.std, arguments.samples)


def finite_number(typed: str) -> float:
    try:
        if math.isfinite(value := float(typed)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{typed!r} is not a number")


def numbers(typed: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, typed.strip("[]() ").replace(",", " ").split() or [""]))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{typed!r} is not a number, or a list such as 0.5,0.4,0.3"
        ) from None


def _labels(typed: str) -> tuple[Path, str | None]:
    path, colon, column = typed.rpartition(":")
    if not colon or lexists(typed) or ("/" in column and not lexists(path)):
        return input_path(typed), None
    return input_path(path), column


def _data_path(typed: str) -> DataPath:
    signature, equals, path = typed.partition("=")
    if not equals or lexists(typed) or ("/" in signature and not lexists(path)):
        return DataPath(input_path(typed))
    return DataPath(input_path(path), signature)


def _count(typed: str) -> int:
    if not typed.isdecimal() or int(typed) < 1:
        raise argparse.ArgumentTypeError(f"{typed!r} is not a whole number of at least 1")
    return int(typed)
