"""The ways in which pixels and sound are usually scaled, as other readings of the same files."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.scaling import Numbers, Scaling
from quantscope.quant.samples.shapes import picture_axes

_IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_PIXELS: tuple[tuple[str, Numbers, Numbers, bool], ...] = (
    ("0 to 255", (0,), (1,), False),
    ("0 to 1", (0,), (255,), False),
    ("−1 to 1", (127.5,), (127.5,), False),
    ("ImageNet's", *_IMAGENET, False),
    ("ImageNet's mean, BGR", _IMAGENET[0][::-1], (1,), True),
)
_FULL_SCALE = 32768
_SHORTEST_CLIP = 2000


@dataclass(frozen=True)
class UsualScaling:
    label: str
    mean: Numbers
    std: Numbers
    bgr: bool = False

    @property
    def flags(self) -> str:
        mean, std = (",".join(f"{n:.6g}" for n in values) for values in (self.mean, self.std))
        words = [f"--mean{'=' if mean.startswith('-') else ' '}{mean}"] if any(self.mean) else []
        return " ".join([*words, f"--std {std}", *["--bgr"] * self.bgr])

    def of(self, samples: FileSamples) -> FileSamples:
        parts = (
            replace(
                p, scalings=(Scaling.of(p.scalings[0].port, self.mean, self.std, self.bgr), *p.scalings[1:])
            )
            for p in samples.parts
        )
        return replace(samples, parts=tuple(parts))

    def is_like(self, other: "UsualScaling") -> bool:
        pairs = (self.mean, other.mean), (self.std, other.std)
        return self.bgr == other.bgr and all(np.allclose(a, b, rtol=0.01) for a, b in pairs)


def usual_scalings(samples: FileSamples) -> list[UsualScaling]:
    """The one in use first. Empty unless the first input is fed pixels or sound."""
    part = samples.parts[0]
    if not part.scalings or part.passages or len({other.entry for other in samples.parts}) > 1:
        return []
    scaling = part.scalings[0]
    port, given = scaling.port, UsualScaling("As given", scaling.mean, scaling.std, scaling.bgr)
    if port.dtype.numpy is None or not (port.scale or port.dtype.numpy.kind == "f"):
        return []
    raw = [s.inputs[0] for s in islice(UsualScaling("", (0,), (1,)).of(samples), 8)]
    low, high = min(float(x.min(initial=0)) for x in raw), max(float(x.max(initial=0)) for x in raw)
    is_whole = all((x == np.rint(x)).all() for x in raw)
    if (picture_axes(port.shape_signature) or (is_whole and high > 200)) and -1.01 <= low < high <= 255:
        others = _for_pixels(given, low, high) if low >= 0 or high <= 1.01 else []
    elif raw[0].size == max(raw[0].shape, default=0) >= _SHORTEST_CLIP and low < 0 < high:
        unit = _FULL_SCALE if high > 2 else 1
        others = [
            UsualScaling("−1 to 1", (0,), (unit,)),
            UsualScaling("16 bits", (0,), (unit / _FULL_SCALE,)),
        ]
    else:
        return []
    fitting = [other for other in others if _fits(other, scaling)]
    named = next((replace(given, label=other.label) for other in fitting if other.is_like(given)), given)
    return [named, *(other for other in fitting if not other.is_like(given))] if fitting else []


def _for_pixels(given: UsualScaling, low: float, high: float) -> list[UsualScaling]:
    """The file may hold pixels that were scaled already: a pixel is its value times `gain`, plus `shift`."""
    gain, shift = (1.0, 0.0) if high > 1.01 else (255.0, 0.0) if low >= 0 else (127.5, 127.5)
    found = [
        UsualScaling(label, tuple((m - shift) / gain for m in mean), tuple(s / gain for s in std), bgr)
        for label, mean, std, bgr in _PIXELS
    ]
    label = next((other.label for other in found if other.is_like(replace(given, bgr=False))), "As given")
    return [*found, replace(given, label=f"{label}, {'RGB' if given.bgr else 'BGR'}", bgr=not given.bgr)]


def _fits(usual: UsualScaling, scaling: Scaling) -> bool:
    """Figures for three colours do not fit grey pictures."""
    try:
        return Scaling.of(scaling.port, usual.mean, usual.std, usual.bgr).bgr == usual.bgr
    except DataError:
        return False
