"""Each TENSORLAB_COMPILED function is compiled into the library that its guard names, so that programs link."""

import re
import sys

from includes import HEADERS, ROOT, direct_includes

PREBUILT = ROOT.parents[1] / "prebuilt"
# The macro that leaves a definition to a library, and that library's units.
UNITS = {
    "TENSORLAB_PREBUILT": "*.cpp",
    "TENSORLAB_PREBUILT_SPEECH": "speech/*.cpp",
    "TENSORLAB_PREBUILT_SPEECH_CLI": "cli/*.cpp",
    "TENSORLAB_PREBUILT_CUDA": "cuda/*.cu",
}


def emitted_headers(pattern):
    """Those that the units with TENSORLAB_EMIT_FUNCTIONS reach. Only nvcc reads a .cuh."""
    waiting, found = [], set()
    for unit in PREBUILT.glob(pattern):
        _, _, rest = unit.read_text(encoding="utf-8").partition("\n#define TENSORLAB_EMIT_FUNCTIONS\n")
        waiting += re.findall(r"^#include <tensorlab/(.+)>", rest, re.MULTILINE)
    while waiting:
        header = waiting.pop()
        if header in HEADERS and header not in found and (header.endswith(".hpp") or pattern.endswith(".cu")):
            found.add(header)
            waiting += direct_includes(header)
    return found


def definitions(header):
    """The line of each, and the macro of UNITS that guards it, or None."""
    guards = []
    for number, line in enumerate((ROOT / header).read_text(encoding="utf-8").splitlines(), 1):
        if line.startswith("#if"):
            negated = re.fullmatch(r"#if !defined\((\w+)\)", line)
            guards.append(negated[1] if negated else None)
        elif line.startswith("#el"):
            guards[-1] = None
        elif line.startswith("#endif"):
            guards.pop()
        elif re.match(r"[^#/]*\bTENSORLAB_COMPILED\b", line):
            yield number, next((guard for guard in reversed(guards) if guard in UNITS), None)


emitted = {macro: emitted_headers(pattern) for macro, pattern in UNITS.items()}
compiled = [(header, number, macro) for header in HEADERS for number, macro in definitions(header)]
faults = []
for header, number, macro in compiled:
    if macro is None:
        faults.append(f"{header}:{number}: is not under #if !defined(MACRO) for any of {', '.join(UNITS)}")
    elif header not in emitted[macro]:
        faults.append(f"{header}:{number}: no prebuilt/{UNITS[macro]} with TENSORLAB_EMIT_FUNCTIONS includes it")
print("\n".join(faults) or f"{len(compiled)} functions are compiled into their libraries")
sys.exit(bool(faults) or not compiled)
