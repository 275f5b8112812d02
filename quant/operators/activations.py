"""The values of an operator's `fused_activation_function` option."""

NONE, RELU, RELU6 = 0, 1, 3
