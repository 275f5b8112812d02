"""Calls TFLite's own weight quantizer, which TensorFlow 2.21 exports from its library but not to Python.

Takes a list of {source, result, float16, updated, min_elements}. Each runs in a child, since the quantizer
can die; then `result` is not written. The layouts below are those of that release on 64-bit Linux.
"""

import ctypes
import importlib.util
import json
import os
import sys
from ctypes import byref, c_bool, c_float, c_int, c_size_t, c_uint16, c_uint32, c_void_p
from pathlib import Path

_START = (
    "_ZN4mlir4lite11toco_legacy15QuantizeWeightsE"
    "PN11flatbuffers21FlatBufferBuilderImplILb0EEEPKN6tflite5ModelE"
)
_BY_TYPE = _START + "NS1_10BufferTypeEbNS1_13QuantizerTypeE"
_BY_THRESHOLD = _START + (
    "mRKSt13unordered_mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEENS1_12CustomOpInfoESt4hashISG_E"
    "St8equal_toISG_ESaISt4pairIKSG_SH_EEEbRKN4absl12lts_2025081413flat_hash_setINS6_15BuiltinOperatorENSU_"
    "13hash_internal4HashISW_EESK_ISW_ESaISW_EEENS1_13QuantizerTypeE"
)
_FLOAT16, _OLD_QUANTIZER = 1, 0


class FlatBufferBuilder(ctypes.Structure):
    _fields_ = (
        ("allocator", c_void_p),
        ("owns_allocator", c_bool),
        ("initial_size", c_size_t),
        ("max_size", c_uint32),
        ("buffer_alignment", c_size_t),
        ("reserved", c_size_t),
        ("size", c_uint32),
        ("buffer", c_void_p),
        ("cursor", c_void_p),
        ("scratch", c_void_p),
        ("field_count", c_uint32),
        ("max_offset", c_uint16),
        ("wide_region", c_size_t),
        ("nested", c_bool),
        ("finished", c_bool),
        ("alignment", c_size_t),
        ("force_defaults", c_bool),
        ("share_vtables", c_bool),
        ("string_pool", c_void_p),
    )


class UnorderedMap(ctypes.Structure):
    _fields_ = (
        ("buckets", c_void_p),
        ("bucket_count", c_size_t),
        ("first", c_void_p),
        ("size", c_size_t),
        ("load_factor", c_float),
        ("next_resize", c_size_t),
        ("single_bucket", c_void_p),
    )


def quantize(library, source, result, float16, updated, min_elements):
    content = Path(source).read_bytes()
    held = ctypes.create_string_buffer(content)
    model = c_void_p(ctypes.addressof(held) + int.from_bytes(content[:4], "little"))
    builder = FlatBufferBuilder(initial_size=1024, max_size=2**31 - 1, buffer_alignment=8, alignment=1)
    status = c_size_t()  # returned through a hidden first argument
    ends = byref(status), byref(builder), model
    if float16:
        library[_BY_TYPE](*ends, c_int(_FLOAT16), c_bool(updated), c_int(_OLD_QUANTIZER))
    else:
        no_custom_ops = UnorderedMap(bucket_count=1, load_factor=1)
        no_custom_ops.buckets = ctypes.addressof(no_custom_ops) + UnorderedMap.single_bucket.offset
        no_denied_ops = (c_size_t * 4)(1)  # an empty flat_hash_set has room for one element inside itself
        options = c_size_t(min_elements), byref(no_custom_ops), c_bool(updated), no_denied_ops
        library[_BY_THRESHOLD](*ends, *options, c_int(_OLD_QUANTIZER))
    if builder.finished:
        Path(result).write_bytes(ctypes.string_at(builder.cursor, builder.size))


def main():
    folder = Path(importlib.util.find_spec("tensorflow").origin).parent
    ctypes.CDLL(folder / "libtensorflow_framework.so.2", ctypes.RTLD_GLOBAL)
    library = ctypes.CDLL(folder / "libtensorflow_cc.so.2")
    for job in json.load(sys.stdin):
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            quantize(library, **job)
            os._exit(0)


main()
