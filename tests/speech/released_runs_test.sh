#!/usr/bin/env bash
# released_runs_test.sh PROGRAM ARCHIVE: each stopped run of a release goes on as it did there, whatever today's defaults
# are. tests/reference/write_scratch_runs.py makes such an archive.
archive=$(realpath "${2:?}")
# shellcheck source=tests/support/program.sh
source "$(dirname "$0")/../support/program.sh"

# same_steps EXPECTED ACTUAL: two metrics files agree in the rate of each step after the checkpoint, and in the first
# loss. Later losses are not compared, since a change in the last bit of the weights soon moves them by percents.
same_steps() {
  python3 - "$@" <<'PYTHON'
import json, math, sys

def read(path):
    return [line for line in map(json.loads, open(path)) if line["event"] == "steps" and line["step"] > 3]

expected, actual = map(read, sys.argv[1:])
for a, b in zip(expected, actual, strict=True):
    assert a["step"] == b["step"] and math.isclose(a["lr"], b["lr"]), (a, b)
assert math.isclose(expected[0]["loss"], actual[0]["loss"], rel_tol=1e-4), (expected[0], actual[0])
PYTHON
}

python3 -m tarfile --extract "$archive"
for run in defaults asrt251 asrt261 augmented; do
  read -ra flags <$run.flags
  expect 0 train "${flags[@]}" --resume --device cpu
  same_steps $run.jsonl $run/metrics.jsonl || fail "$run does not go on as it did in its release"
  expect 0 transcribe $run 0.wav --device cpu
done
echo passed
