"""What the picture knows of an operator: its family, its title and the names of its inputs.

Kinds are compared without case and underscores, so one entry serves `CONV_2D` and a frozen graph's `Conv2D`.
"""

from functools import lru_cache

from quantscope.gui.widgets.theme import Family
from quantscope.quant.operators.table import facts_of
from quantscope.schema.model import Operator

_MEMBERS: dict[Family, str] = {
    "layer": """Conv2D Conv3D Conv3DTranspose DepthwiseConv2D DepthwiseConv2dNative TransposeConv
        Conv2DBackpropInput FullyConnected MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum LSTM RNN SVDF
        UnidirectionalSequenceLSTM BidirectionalSequenceLSTM UnidirectionalSequenceRNN
        BidirectionalSequenceRNN BlockLSTM LSTMBlockCell GRUBlockCell EmbeddingLookup EmbeddingLookupSparse
        Convolution DotGeneral""",
    "activation": """Relu Relu6 ReluN1To1 Relu0To1 LeakyRelu Prelu Elu Selu Gelu HardSwish Logistic Sigmoid
        Tanh Softmax LogSoftmax Softplus Softsign""",
    "pool": """AveragePool2D MaxPool2D L2Pool2D AvgPool MaxPool AvgPool3D MaxPool3D Mean Sum ReduceMax
        ReduceMin ReduceProd ReduceAny ReduceAll ReduceWindow Reduce Max Min Prod ArgMax ArgMin TopKV2""",
    "normalization": """L2Normalization LocalResponseNormalization LRN FusedBatchNorm FusedBatchNormV2
        FusedBatchNormV3 BatchNormWithGlobalNormalization""",
    "shape": """Reshape Squeeze ExpandDims Transpose Shape Rank Size BroadcastTo BroadcastArgs BroadcastInDim
        SpaceToDepth DepthToSpace SpaceToBatchND BatchToSpaceND Identity""",
    "data": """Concatenation Concatenate Concat ConcatV2 Split SplitV Slice StridedSlice Pack Unpack Pad PadV2
        MirrorPad Tile Gather GatherV2 GatherND ScatterND Scatter ResizeBilinear ResizeNearestNeighbor Fill
        Range ZerosLike OneHot ReverseV2 ReverseSequence DynamicUpdateSlice DynamicSlice SparseToDense""",
    "quantization": """Quantize QuantizeV2 Dequantize Densify Cast Bitcast FakeQuant FakeQuantWithMinMaxArgs
        FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantizeV2
        QuantizeAndDequantizeV3 QuantizeAndDequantizeV4""",
    "control": """While If Case Call CallOnce Composite VarHandle ReadVariable AssignVariable Enter Exit Merge
        Switch NextIteration LoopCond NoOp Assert StatelessWhile StatelessIf PartitionedCall
        StatefulPartitionedCall TensorArrayV3 TensorArrayReadV3 TensorArrayWriteV3 TensorArraySizeV3
        TensorArrayGatherV3 TensorArrayScatterV3""",
    "custom": "Custom Delegate",
}
# For the kinds whose inputs the operator table does not name.
_INPUTS = {
    "Conv2D Conv3D DepthwiseConv2dNative": "input filter",
    "Conv2DBackpropInput": "shape filter input",
    "MatMul BatchMatMul BatchMatMulV2": "a b",
    "BiasAdd": "input bias",
    "Gather GatherV2 GatherND": "table indices axis",
    "Prelu": "input alpha",
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": "input scale offset mean variance",
    "Add AddV2 Sub Mul Div RealDiv Pow Maximum Minimum SquaredDifference FloorDiv FloorMod": "a b",
    "Less LessEqual Greater GreaterEqual Equal NotEqual": "a b",
    "Select SelectV2": "condition then else",
    "Reshape BroadcastTo": "input shape",
    "Transpose": "input order",
    "Pad PadV2 MirrorPad": "input padding value",
    "Mean Sum ReduceMax ReduceMin ReduceProd ReduceAny ReduceAll Max Min Prod ReverseV2": "input axes",
    "ExpandDims ArgMax ArgMin": "input axis",
    "Slice": "input begin size",
    "StridedSlice": "input begin end strides",
    "Split": "axis input",
    "SplitV": "input sizes axis",
    "Tile": "input multiples",
    "Fill": "shape value",
    "Range": "start limit step",
    "TopKV2": "input k",
    "ResizeBilinear ResizeNearestNeighbor": "input size",
    "SpaceToBatchND": "input block padding",
    "BatchToSpaceND": "input block crops",
    "Dequantize QuantizeV2 FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel": "input min max",
}
# A composite's family, by a word in its name.
_COMPOSITES: dict[str, Family] = {
    "norm": "normalization",
    "attention": "layer",
    "bmm": "layer",
    "cache": "data",
}
_CAPITALS = {"LSTM", "RNN", "SVDF", "ND", "LSH", "2D", "3D", "RFFT2D"}


@lru_cache(maxsize=512)
def _key(kind: str) -> str:
    return kind.removeprefix("STABLEHLO_").replace("_", "").lower()


_FAMILY_OF = {_key(kind): family for family, kinds in _MEMBERS.items() for kind in kinds.split()}
_INPUTS_OF = {_key(kind): tuple(names.split()) for kinds, names in _INPUTS.items() for kind in kinds.split()}


def family(operator: Operator) -> Family:
    if name := operator.composite_name.lower():
        return next((found for word, found in _COMPOSITES.items() if word in name), "math")
    return _FAMILY_OF.get(_key(operator.kind), "math")


def input_name(operator: Operator, slot: int) -> str:
    names = facts_of(operator).input_names or _INPUTS_OF.get(_key(operator.kind), ())
    return names[slot] if slot < len(names) else f"input {slot}"


def title(operator: Operator) -> str:
    """`DepthwiseConv2D`. A custom or composite operator keeps the name that its author gave it."""
    return camel(operator.kind) if operator.label == operator.kind else operator.label


@lru_cache(maxsize=512)
def camel(kind: str) -> str:
    if not kind.isupper():
        return kind
    return "".join(word if word in _CAPITALS else word.capitalize() for word in kind.split("_"))
