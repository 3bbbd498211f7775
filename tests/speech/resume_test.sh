#!/usr/bin/env bash
# resume_test.sh PROGRAM: however a run is stopped, it goes on to the weights of one that never was.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

tone_corpus
run=(train --train train.tsv --valid train.tsv --model asrt251bn --tokens words --bins 8 --batch 2 --dropout 0.1
  --speeds "0.9,1" --spec-augment --epochs 60 --device cpu)
same_weights() { cmp -s "$1/weights.safetensors" "$2/weights.safetensors" || fail "$1 and $2 differ"; }
newest() { find "$1/checkpoints" -maxdepth 1 -name 'step-*' 2>/dev/null | sort | tail -n 1 || true; }

# start_and_stop SIGNAL SECONDS FLAGS...: that long after a new checkpoint. The status is left in $status.
start_and_stop() {
  local before pid
  before=$(newest broken)
  "$program" "${run[@]}" --out broken --resume "${@:3}" >stdout 2>stderr &
  pid=$!
  while [[ $(newest broken) == "$before" ]] && kill -0 $pid 2>/dev/null; do sleep 0.002; done
  sleep "$2"
  kill "-$1" $pid 2>/dev/null || fail "the run ended before its signal"
  status=0
  wait $pid 2>/dev/null || status=$?
}

expect 0 "${run[@]}" --out ten --max-steps 10 --lr 1e-3
expect 0 "${run[@]}" --out five --max-steps 5 --lr 1e-3
expect 0 "${run[@]}" --out five --max-steps 10 --resume
same_weights ten five

expect 1 "${run[@]}" --out ten
says stderr "ten: holds a finished model; pass --resume"
expect 1 "${run[@]}" --out ten --resume --gain 3
says stderr "--gain was '0', but is '3'"
expect 1 "${run[@]/60/8}" --out ten --resume
says stderr "started for 60 epochs, not 8"
rm -r ten/checkpoints
expect 1 "${run[@]}" --out ten --resume
says stderr "holds a finished model, and no checkpoint"
expect 0 evaluate ten train.tsv --device cpu
same_weights ten five

for stop in INT:130 TERM:143; do
  start_and_stop "${stop%:*}" 0
  [[ $status == "${stop#*:}" ]] || fail "SIG$stop gave status $status"
  says stderr "; saved $(newest broken); add --resume"
done

# A step and its checkpoint take some milliseconds, so these fall into every part of them.
for ((round = 0; round < 50; ++round)); do
  start_and_stop KILL "0.0$((RANDOM % 2))$((RANDOM % 10))$((RANDOM % 10))" --checkpoint-steps 1 --keep-checkpoints 1
  says stderr "resuming from"
  ! grep -q "damaged\|checksum" stderr || fail "a kill left a checkpoint that is not whole"
done

before=$(newest broken)
(
  # The weights fit, but not the optimizer's state.
  ulimit -f 6000
  expect 0 "${run[@]}" --out broken --resume --keep-checkpoints 1
  says stderr "the last checkpoint was not saved"
)
[[ $(newest broken) == "$before" ]] || fail "a full disk cost the checkpoint"

expect 0 "${run[@]}" --out broken --resume --checkpoint-epochs 0
expect 0 "${run[@]}" --out whole --keep-checkpoints 0
same_weights broken whole
curves() { grep -o '"epoch":[0-9]*,\("step":[0-9]*,\)\?"loss":[^,]*\|"wer":[^,]*' "$1/metrics.jsonl"; }
diff <(curves broken) <(curves whole) || fail "the metrics are not those of the whole run"
