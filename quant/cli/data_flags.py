"""The flags that name samples and say how to judge by them, shared by every verb that takes data."""

import argparse
import math
from dataclasses import replace
from os.path import lexists, splitdrive
from pathlib import Path

from quantscope.quant.cli.paths import has_separator, input_path
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.metrics.verdict import REQUIRABLE
from quantscope.quant.pipeline.evidence import EvidenceRequest
from quantscope.quant.samples.request import DataError, DataPath, DataRequest


def add_data_flags(parser: argparse.ArgumentParser, required: bool = False) -> None:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data",
        action="append",
        required=required,
        type=_data_path,
        metavar="[SIGNATURE=]PATH",
        help="samples: .npy, .npz, .csv, text, images or sounds, or a folder or .zip of them; repeatable",
    )
    group.add_argument(
        "--eval",
        action="append",
        type=_data_path,
        metavar="[SIGNATURE=]PATH",
        help="samples that only judge; without it, a quarter of --data is held out; repeatable",
    )
    group.add_argument(
        "--tokenizer",
        type=input_path,
        metavar="FILE|FOLDER",
        help="for text: a tokenizer.json, a SentencePiece model or a vocab.txt; by default the model's own",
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
    group.add_argument(
        "--samples",
        type=_count,
        metavar="N",
        help="use at most N samples, or windows of text, for each signature",
    )
    group.add_argument("--bgr", action="store_true", help="the model takes pictures as blue, green, red")
    group.add_argument("--stream", action="store_true", help="samples are consecutive frames: keep the state")
    group.add_argument(
        "--state",
        action="append",
        type=state_pair,
        metavar="OUTPUT=INPUT",
        help="feed this output back to this input; implies --stream; repeatable",
    )
    verdict = parser.add_argument_group("verdict")
    verdict.add_argument(
        "--task",
        action="append",
        type=_task,
        metavar="[OUTPUT=]KIND",
        help="auto (default), classes, scores, boxes, mask, values, embedding, signal or tokens; repeatable",
    )
    verdict.add_argument(
        "--threshold", type=finite_number, metavar="T", help="from which scores and boxes count; default 0.5"
    )
    verdict.add_argument(
        "--require", choices=REQUIRABLE, help="exit with 3, and write nothing, below this grade"
    )


def evidence_request(arguments: argparse.Namespace) -> EvidenceRequest:
    """Without any data, `arguments.samples` may still say how many synthetic samples to make."""
    task = TaskRequest(tuple(arguments.task or ()), arguments.threshold)
    if not (arguments.data or arguments.eval):
        for flag in ("labels", "mean", "std", "bgr", "stream", "state", "tokenizer"):
            if getattr(arguments, flag):
                raise DataError(f"--{flag} describes samples, so it needs --data.")
        return EvidenceRequest(task=task)
    labels, column = arguments.labels or (None, None)
    described = DataRequest(
        (),
        labels,
        column,
        arguments.mean,
        arguments.std,
        arguments.samples,
        stream=arguments.stream,
        states=tuple(arguments.state or ()),
        bgr=arguments.bgr,
        tokenizer=arguments.tokenizer,
    )
    data = replace(described, paths=tuple(arguments.data)) if arguments.data else None
    # --samples is there to shorten calibration, and a verdict is the surer for more samples.
    limit = None if data else arguments.samples
    evaluation = replace(described, paths=tuple(arguments.eval), limit=limit) if arguments.eval else None
    return EvidenceRequest(data, evaluation, task)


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
    is_drive = splitdrive(typed)[0] == path + colon  # as in C:\labels.csv
    if not colon or is_drive or lexists(typed) or (has_separator(column) and not lexists(path)):
        return input_path(typed), None
    return input_path(path), column


def _data_path(typed: str) -> DataPath:
    signature, equals, path = typed.partition("=")
    if not equals or lexists(typed) or (has_separator(signature) and not lexists(path)):
        return DataPath(input_path(typed))
    return DataPath(input_path(path), signature)


def state_pair(typed: str) -> tuple[str, str]:
    output, _, fed = (part.strip() for part in typed.partition("="))
    if not output or not fed:
        raise argparse.ArgumentTypeError(
            f"{typed!r} is not an output and an input, such as state_out=state_in"
        )
    return output, fed


def _task(typed: str) -> tuple[str | None, str]:
    output, equals, kind = (part.strip() for part in typed.rpartition("="))
    return output if equals else None, kind.lower()


def _count(typed: str) -> int:
    if not typed.isdecimal() or int(typed) < 1:
        raise argparse.ArgumentTypeError(f"{typed!r} is not a whole number of at least 1")
    return int(typed)
