"""Where an LSTM's parts lie among its inputs. LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM agree on it."""

from typing import NamedTuple


class Gate(NamedTuple):
    weights: int
    recurrent: int
    peephole: int | None
    bias: int
    norm: int


# In the order of the integer kernel's intermediates. Without the first, the forget gate does its job too.
GATES = {
    "input": Gate(1, 5, 9, 12, 20),
    "forget": Gate(2, 6, 10, 13, 21),
    "cell": Gate(3, 7, None, 14, 22),
    "output": Gate(4, 8, 11, 15, 23),
}
PROJECTION, PROJECTION_BIAS, OUTPUT_STATE, CELL_STATE = 16, 17, 18, 19
SLOTS = 24
