"""The values of an operator's `fused_activation_function` option."""

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
