"""rejected_test.py host|nvcc|prebuilt COMPILER [FLAGS...]: each mistake in rejected.cpp gives one short error."""

import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

MOST_LINES = 15
SOURCE = Path(__file__).with_name("rejected.cpp")
LINES = SOURCE.read_text(encoding="utf-8").splitlines()
CASE = re.compile(r"#(?:el)?if CASE == (?P<number>\d+) +// (?P<target>\w+) \| (?P<message>.+?) \|(?P<words>.*)")

kind, *compiler = sys.argv[1:]
is_clang = "clang" in subprocess.check_output([compiler[0], "--version"], text=True)
work = tempfile.TemporaryDirectory()
ON_CUDA = ["sm_75", "sm_80", kind]
TARGETS = {"host": ["host"], "nvcc": ON_CUDA, "prebuilt": ["host", *ON_CUDA]}[kind]


@cache
def flags_for(architecture):
    if kind == "nvcc":
        flags = ["-x", "cu", f"-arch=sm_{architecture}", "--extended-lambda", "--expt-relaxed-constexpr"]
        return [*flags, "-ptx", "-o", f"{work.name}/rejected.ptx"]
    macros = ["-DTENSORLAB_PREBUILT"] if kind == "prebuilt" else []
    macros += [f"-DTENSORLAB_PREBUILT_CUDA={architecture}0"] if architecture else []
    # A precompiled header spares most of the time, and a diagnostic's chain of includes is as long with it as without.
    umbrella = f"{work.name}/umbrella{architecture}.hpp"
    Path(umbrella).write_text("#include <tensorlab/tensorlab.hpp>\n")
    subprocess.run([*compiler, *macros, "-w", "-x", "c++-header", umbrella, "-o", f"{umbrella}.gch"], check=True)
    return [*macros, "-fsyntax-only", "-include", umbrella]


def build(target, number):
    flags = flags_for({"host": None, "sm_75": 75}.get(target, 80))
    command = [*compiler, *flags, "-w", f"-DCASE={number}", str(SOURCE)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def faults(case, line, output):
    rows = [row for row in output.splitlines() if row.strip()]
    errors = [row for row in rows if re.search(r": (fatal )?error", row)]
    if not errors or "tensorlab: " not in errors[0] or case["message"] not in errors[0]:
        yield f"the first error does not say '{case['message']}'"
    if not re.search(rf"{SOURCE.name}[:(]{line}\b|line {line} of", output):
        yield "the user's line is not named"
    # After a failed assertion clang reports its consequences too, and it leaves out default template arguments.
    if is_clang:
        return
    if len(errors) > 1:
        yield f"{len(errors)} errors"
    if len(rows) > MOST_LINES:
        yield f"{len(rows)} lines"
    # A word counts only where the compiler says it, not where it echoes the mistake.
    said = "\n".join(row for row in rows if LINES[line - 1].strip() not in row)
    yield from (f"no '{word}'" for word in case["words"].split() if word not in said)


for correct_target in sorted(set(TARGETS) - {"nvcc", "prebuilt"}):
    correct = build(correct_target, 0)
    if correct.returncode != 0:
        sys.exit(f"{correct.stdout}\n{SOURCE.name} does not build for {correct_target} without a mistake")

results = []
for index, row in enumerate(LINES):
    if " CASE ==" not in row:
        continue
    case = CASE.fullmatch(row)
    if case is None or not re.fullmatch("host|sm_75|sm_80|nvcc|prebuilt", case["target"]):
        sys.exit(f"{SOURCE.name}:{index + 1}: the comment is not 'target | message | words'")
    if case["target"] in TARGETS:
        output = build(case["target"], case["number"]).stdout
        found = list(faults(case, index + 2, output))
        if found:
            print(f"case {case['number']}: {'; '.join(found)}\n{output[:3000]}")
        results.append(not found)
print(f"{sum(results)} of {len(results)} mistakes are rejected readably")
sys.exit(not results or not all(results))
