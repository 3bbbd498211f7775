"""rejected_test.py host|nvcc COMPILER [FLAGS...]: each mistake in rejected.cpp gives one short error from tensorlab."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_LINES = 15
SOURCE = Path(__file__).with_name("rejected.cpp")
LINES = SOURCE.read_text(encoding="utf-8").splitlines()
CASE = re.compile(r"#(?:el)?if CASE == (?P<number>\d+) +// (?P<target>host|sm_\d+) \| (?P<message>.+?) \|(?P<words>.*)")

kind, *compiler = sys.argv[1:]
is_clang = "clang" in subprocess.check_output([compiler[0], "--version"], text=True)
work = tempfile.TemporaryDirectory()
# A precompiled header spares most of the time, and a diagnostic's chain of includes is as long with it as without.
umbrella = f"{work.name}/umbrella.hpp"
Path(umbrella).write_text("#include <tensorlab/tensorlab.hpp>\n")
if kind == "host":
    subprocess.run([*compiler, "-w", "-x", "c++-header", umbrella, "-o", f"{umbrella}.gch"], check=True)


def build(target, number):
    nvcc = ["-x", "cu", f"-arch={target}", "--extended-lambda", "--expt-relaxed-constexpr", "-ptx"]
    flags = ["-fsyntax-only", "-include", umbrella] if target == "host" else [*nvcc, "-o", f"{work.name}/rejected.ptx"]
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


for correct_target in ["host"] if kind == "host" else ["sm_75", "sm_80"]:
    correct = build(correct_target, 0)
    if correct.returncode != 0:
        sys.exit(f"{correct.stdout}\n{SOURCE.name} does not build for {correct_target} without a mistake")

results = []
for index, row in enumerate(LINES):
    if " CASE ==" not in row:
        continue
    case = CASE.fullmatch(row)
    if case is None:
        sys.exit(f"{SOURCE.name}:{index + 1}: the comment is not 'target | message | words'")
    if (case["target"] == "host") == (kind == "host"):
        output = build(case["target"], case["number"]).stdout
        found = list(faults(case, index + 2, output))
        if found:
            print(f"case {case['number']}: {'; '.join(found)}\n{output[:3000]}")
        results.append(not found)
print(f"{sum(results)} of {len(results)} mistakes are rejected readably")
sys.exit(not results or not all(results))
