"""The document's samples with how they were described, so that they can be changed."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from PySide6.QtCore import QObject

from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.sample import Samples
from quantscope.schema.model import Model

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document

Use = Literal["calibration", "evaluation"]
USES: tuple[Use, ...] = ("calibration", "evaluation")


class SampleSet(NamedTuple):
    uses: tuple[Use, ...]
    samples: Samples
    request: DataRequest | None  # None if someone else gave the samples to the document


class SampleSets(QObject):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._requests: dict[Samples, DataRequest] = {}
        self.described: dict[Use, DataRequest] = {}  # also of sets that are missing, or were set aside
        self._loading = document.jobs.add("Reading the samples")
        self.previewing = document.jobs.add()  # for the dialog, which comes and goes
        document.model_changed.connect(self._forget)

    @property
    def in_use(self) -> list[SampleSet]:
        held = self._held()
        groups = [USES] if held["calibration"] is held["evaluation"] else [(use,) for use in USES]
        return [
            SampleSet(uses, samples, self._requests.get(samples))
            for uses in groups
            if (samples := held[uses[0]])
        ]

    def put(
        self, uses: Collection[Use], request: DataRequest, samples: Samples, instead_of: Collection[Use] = ()
    ) -> None:
        self._store({**dict.fromkeys(instead_of), **dict.fromkeys(uses, (request, samples))})

    def load(self, paths: Mapping[Use, Path]) -> None:
        """For files that need no description."""
        if model := self._document.model:
            self._loading.start(partial(_open_all, model, paths), self._store)

    def remove(self, uses: Collection[Use]) -> None:
        self._store(dict.fromkeys(uses))

    def restore(self, described: Mapping[Use, DataRequest], opened: Mapping[Use, Samples]) -> None:
        """A project's, of which only some may have opened."""
        self.described = dict(described)
        self._requests = {samples: described[use] for use, samples in opened.items()}
        self._document.set_samples(opened.get("calibration"), opened.get("evaluation"))

    def _forget(self) -> None:
        self._loading.drop()
        self.described = {}

    def _held(self) -> dict[Use, Samples | None]:
        document = self._document
        return {"calibration": document.calibration_samples, "evaluation": document.evaluation_samples}

    def _store(self, changes: Mapping[Use, tuple[DataRequest, Samples] | None]) -> None:
        self._loading.drop()
        held = self._held()
        self._requests = {data.samples: data.request for data in self.in_use if data.request}
        self._requests |= {samples: request for request, samples in filter(None, changes.values())}
        held |= {use: given[1] if given else None for use, given in changes.items()}
        self.described = {use: request for use, request in self.described.items() if use not in changes}
        self.described |= {use: given[0] for use, given in changes.items() if given}
        self._document.set_samples(held["calibration"], held["evaluation"])


def _open_all(
    model: Model, paths: Mapping[Use, Path], progress: Progress
) -> dict[Use, tuple[DataRequest, Samples]]:
    from quantscope.quant.samples.loader import open_samples  # not needed until there is data

    requests = {use: DataRequest((DataPath(path),)) for use, path in paths.items()}
    return {use: (request, open_samples(model, request, progress)) for use, request in requests.items()}
