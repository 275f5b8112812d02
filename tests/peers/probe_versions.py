"""Asks the real runtimes which operator versions they load, and corrects our table of first releases.

    PYTHONPATH=tests python -m peers.probe_versions

Releases before 2.11 and after 2.14 have no `tflite-runtime` wheel to ask, so the table keeps what it says of
them wherever the answers allow it.
"""

import json
import tempfile
from pathlib import Path

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from peers.environments import TFLITE
from peers.runtimes import run_on
from quantscope.quant.operators import runtimes
from quantscope.quant.operators.runtimes import parse_release
from support import bindings
from support.builder import Graph

TABLE = Path(runtimes.__file__).with_name("first_runtimes.json")
_NOT_OPERATORS = ("CUSTOM",)
_SPARE_VERSIONS = 5  # tried beyond the last that the table knows
_AFTER_THE_WHEELS, _ONLY_LITERT, _NEVER = f"2.{max(TFLITE) + 1}", "2.21", "-"


def _listing(base, code, version):
    """The bytes of a model that lists an operator code and does not use it."""
    listed = schema.OperatorCodeT()
    listed.builtinCode, listed.deprecatedBuiltinCode, listed.version = code, min(code, 127), version
    base.operatorCodes[1:] = [listed]
    builder = flatbuffers.Builder()
    builder.Finish(base.Pack(builder), b"TFL3")
    return builder.Output()


def _first_release(listed, loading, earlier):
    """Of a version that the runtimes in `loading` know. `earlier` has the releases of those before it."""
    minors = [minor for minor in TFLITE if f"tflite-2.{minor}" in loading]
    if "litert" not in loading:
        return _NEVER
    if not minors:
        bounds = [_ONLY_LITERT, *earlier] if listed == _NEVER else [_AFTER_THE_WHEELS, listed]
        return max((bound for bound in bounds if bound != _NEVER), key=parse_release)
    first = f"2.{minors[0]}"
    return min(listed, first, key=parse_release) if minors[0] == min(TFLITE) and listed != _NEVER else first


def probed_table(folder):
    known = {kind: row.split() for kind, row in json.loads(TABLE.read_bytes()).items()}
    graph = Graph()
    base = bindings.unpack(graph.save(folder / "base.tflite", graph.op("ABS", [graph.input((1,))], (1,))))
    codes = {
        k: code for k, code in vars(schema.BuiltinOperator).items() if k[0] != "_" and k not in _NOT_OPERATORS
    }
    rows = {kind: known.get(kind, []) + [_NEVER] * _SPARE_VERSIONS for kind in sorted(codes)}
    paths = {}
    for kind, row in rows.items():
        for version in range(1, len(row) + 1):
            paths[kind, version] = folder / f"{kind} {version}.tflite"
            paths[kind, version].write_bytes(_listing(base, codes[kind], version))
    files = dict.fromkeys(paths.values(), ())
    runs = {
        name: run_on(name, files, folder, jobs_a_process=len(files))
        for name in ("litert", *(p.name for p in TFLITE.values()))
    }
    table = {}
    for kind, row in rows.items():
        releases = []
        for version, listed in enumerate(row, 1):
            loading = {name for name, run in runs.items() if run[paths[kind, version]].outputs is not None}
            releases.append(_first_release(listed, loading, releases))
        table[kind] = " ".join(releases).rstrip(f" {_NEVER}")
    return table


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        TABLE.write_text(json.dumps(probed_table(Path(scratch)), indent=0) + "\n")
