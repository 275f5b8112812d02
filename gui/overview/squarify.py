"""The squarified layout of Bruls, Huizing and van Wijk, which keeps a treemap's tiles close to square."""

from collections.abc import Iterator, Sequence

Box = tuple[float, float, float, float]  # left, top, width, height


def squarified(values: Sequence[float], box: Box) -> Iterator[Box]:
    """A box for each value, in proportion to it. Values are positive, and best given the largest first."""
    left, top, width, height = box
    scale = width * height / sum(values)
    areas, start = [value * scale for value in values], 0
    while start < len(areas):
        side = max(min(width, height), 1e-9)
        row = areas[start : start + 1]
        for area in areas[start + 1 :]:
            if _worst_aspect([*row, area], side) > _worst_aspect(row, side):
                break
            row.append(area)
        start += len(row)
        depth, along = sum(row) / side, 0.0
        is_column = width >= height
        for length in (area / depth for area in row):
            yield (left, top + along, depth, length) if is_column else (left + along, top, length, depth)
            along += length
        if is_column:
            left, width = left + depth, width - depth
        else:
            top, height = top + depth, height - depth


def _worst_aspect(row: Sequence[float], side: float) -> float:
    square = (sum(row) / side) ** 2
    return max(max(row) / square, square / min(row))
