"""`make bench`, or `make bench ONLY="peer modes"` for some sections. It prints, and asserts no speed."""

import argparse
import importlib

from benchmarks.timing import compile_bytecode, hardware

# Each is a module of this package with a `run(rounds)`.
SECTIONS = ("peer", "calibrated", "modes", "growth", "huge", "comparing", "window")


def main():
    parser = argparse.ArgumentParser("make bench")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, default=5, help="runs behind each median")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; there are: {', '.join(SECTIONS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    compile_bytecode()
    print(hardware())
    for name in arguments.sections or SECTIONS:
        section = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}: {section.__doc__.splitlines()[0]}\n", flush=True)
        section.run(arguments.rounds)


main()
