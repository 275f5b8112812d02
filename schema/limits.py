"""How much a file may claim. Each limit is far above real use; a file beyond one is refused at once."""

from quantscope.schema.errors import ModelError

SUBGRAPHS = 20_000
TENSORS = 1_000_000
OPERATORS = 500_000
LIST_ENTRIES = 2_000_000  # buffers, metadata entries and any other list of tables
RANK = 32
PACKED_FILES = 10_000
PACKED_BYTES = 256 * 2**20
BUNDLE_PARTS = 10_000
BUNDLE_DEPTH = 4
BUNDLE_HEADER_BYTES = 64 * 2**20
FILLED_BYTES = 2**32  # a GraphDef's constants that repeat one value, once expanded
STRUCTURE_BYTES = 2**30  # names, shapes, scales and tables together; weights do not count


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ModelError(f"it claims {count:,} {what}, beyond Quantscope's limit of {limit:,}")
