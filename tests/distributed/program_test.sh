#!/usr/bin/env bash
# program_test.sh PROGRAM cpu|cuda TESTS: tensorlab-speech as a job of several ranks, and the cases of this folder's
# TESTS that end a job. Exits 77 where cuda has under two cards.
device=${2:?} tests=$(realpath "${3:?}")
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/../speech/tones.sh"
export OMP_NUM_THREADS=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^tcp,openib,ofi,uct TMPDIR=$work

# job STATUS RANKS ARGUMENTS...: `expect` under mpirun. A status of `failure` is any but 0.
job() {
  local status=0
  timeout 300 bash "$here/job.sh" "$2" "${@:3}" >stdout 2>stderr || status=$?
  [[ $status == "$1" || ($1 == failure && $status != 0 && $status != 124) ]] || fail "'${*:2}' gave status $status"
}
newest() { find "$1/checkpoints" -maxdepth 1 -name 'step-*' 2>/dev/null | sort | tail -n 1 || true; }
close() { paste "$1" "$2" | awk '{ if (($1 - $2) ^ 2 > 1e-6 * (1 + $1) ^ 2) bad = 1 } END { exit bad || !NR }'; }

corpus five.tsv 0.16 low mid high "low mid" "high low"
five=(train --train five.tsv --valid five.tsv --model asrt251bn --tokens words --bins 8 --lr 1e-4)

# Two ranks of two utterances are one process with four, and one of them has nothing in every other step.
test_joined_batch() {
  expect 0 "${five[@]}" --epochs "$1" --batch 4 --out one --device cpu
  losses >expected
  job 0 2 "$program" "${five[@]}" --epochs "$1" --batch 2 --out two --sync-batch-norm --shard-optimizer --device "$device"
  losses >got
  close expected got || fail "the losses are $(xargs <got), not $(xargs <expected)"
  [[ $(basename "$(newest two)") == "$(basename "$(newest one)")" ]] || fail "the numbers of steps differ"
  [[ $(grep -c "five.tsv: 5 utterances" stderr) == 2 ]] || fail "more than one rank speaks"
  says stderr "rank 1: device: $device"
}

# Every rank holds the same average and keeps the same epoch, whether or not the run was stopped.
test_average() {
  local run=(train --train five.tsv --valid five.tsv --model-option layers=1 --objective transducer --tokens words --bins 8
    --batch 2 --epochs 4 --average 0.5 --device cpu)
  job 0 2 "$program" "${run[@]}" --out averaged
  job 0 2 "$program" "${run[@]}" --out resumed --max-steps 4
  job 0 2 "$program" "${run[@]}" --out resumed --resume
  cmp -s averaged/weights.safetensors resumed/weights.safetensors || fail "the resumed job has another average"
  expect 0 evaluate averaged five.tsv --hypotheses one.tsv --device cpu
  expect 0 evaluate averaged five.tsv --hypotheses two.tsv --device cpu --devices 2
  cmp -s one.tsv two.tsv || fail "two ranks write other hypotheses than one"
}

test_evaluation() {
  printf 'gone.wav\tlow\n' | cat five.tsv - >six.tsv
  expect 1 evaluate two six.tsv --json --device cpu
  mv stdout expected
  says expected '"utterances":5,"words":7,"skipped":1'
  for ranks in 2 3; do
    expect 1 evaluate two six.tsv --json --device cpu --devices $ranks
    cmp -s stdout expected || fail "$ranks ranks score otherwise than one"
  done
  job failure 2 "$program" evaluate two six.tsv --devices 3
  says stderr "--devices is 3, but the launcher started 2"
}

test_disagreement() {
  job failure 1 "$program" "${five[@]}" --out odd --epochs 1 --device cpu : \
    -n 1 "$program" "${five[@]/asrt251bn/asrt251}" --out odd --epochs 1 --device cpu
  says stderr "rank 0 has --model 'asrt251bn', but rank 1 has --model 'asrt251'"
  job failure 1 "$program" "${five[@]}" --out odd --device cpu : -n 1 "$program" "${five[@]}" --out odd --device cpu --memory-mb 1
  says stderr "rank 1: train: this run cannot fit"
  says stderr "rank 1 of 2, on "
  (ulimit -f 1000 && expect 1 "${five[@]}" --out odd --device cpu --devices 2)
  says stderr "--devices needs a file size limit"
  [[ -z $(newest odd) ]] || fail "a job that could not start has saved"
}

long=("${five[@]}" --epochs 9999 --batch 1 --out long --resume --device cpu)

# start_long FLAGS...: in the background, until there is a new checkpoint.
start_long() {
  local before
  before=$(newest long)
  env --default-signal=HUP "$program" "${long[@]}" "$@" >stdout 2>stderr &
  starter=$!
  while [[ $(newest long) == "$before" ]]; do
    kill -0 $starter 2>/dev/null || fail "the job ended early"
    sleep 0.05
  done
}
rank_process() {
  local process
  for process in $(pgrep -P "$(pgrep -P $starter)"); do
    ! grep -qzx "OMPI_COMM_WORLD_RANK=$1" "/proc/$process/environ" || echo "$process"
  done
}
ends_soon() {
  timeout 30 tail --pid $starter --sleep-interval 0.1 -f /dev/null || fail "the job is still there after 30 s"
  status=0
  wait $starter || status=$?
  ((status != 0)) || fail "the job ended as if nothing had happened"
}

test_endings() {
  local started=$SECONDS
  job failure 2 "$tests" --no-skip --test-case='a rank throws'
  says stdout "a fault of this rank alone"
  says stderr "rank 1 of 2, on "
  job failure 3 "$tests" --no-skip --test-case='a rank leaves'
  says stdout "rank 1 has ended, but rank 2 still waits for it"
  ((SECONDS - started < 60)) || fail "the two jobs took over 30 s each to end"
  "$tests" --no-skip --test-case='a rank throws' >stdout 2>stderr || fail "one rank does not go on from the checkpoint of two"

  start_long --devices 2 --shard-optimizer
  kill -TERM $starter
  ends_soon
  [[ $status == 143 ]] || fail "SIGTERM gave status $status"
  says stderr "; saved $(newest long); add --resume"

  start_long --devices 2
  kill -HUP $starter
  ends_soon
  [[ $status == 129 ]] || fail "SIGHUP gave status $status"
  says stderr "; saved $(newest long); add --resume"

  env --default-signal=PIPE timeout 300 "$program" "${long[@]}" --devices 2 2>stderr | head -n 1 >stdout || true
  says stderr "stopped by a closed pipe"
  says stderr "; saved $(newest long); add --resume"

  start_long --devices 2 --cache-mb 0
  mv high.wav hidden.wav
  ends_soon
  says stderr "high.wav: cannot open: No such file or directory; it could be read when the run started"
  says long/metrics.jsonl '"result":"not saved: '
  mv hidden.wav high.wav

  start_long --devices 3
  says stderr "resuming from"
  kill -KILL "$(rank_process 1)"
  ends_soon
  says stderr "rank 1 "

  TENSORLAB_TIMEOUT_SECONDS=8 start_long --devices 2
  kill -STOP "$(rank_process 1)"
  ends_soon
  says stderr "rank 0 waited 8 s for the others"

  expect 0 "${long[@]}" --max-steps $((10#$(basename "$(newest long)" | cut -d - -f 2) + 2))
  says stderr "resuming from"
}

if [[ $device == cuda ]]; then
  "$program" summary --device cuda:1 --frames 8 &>/dev/null || skip "this needs two cards"
  NVIDIA_TF32_OVERRIDE=0 test_joined_batch 1
  CUDA_VISIBLE_DEVICES=0,1 job failure 3 "$program" "${five[@]}" --out three --device cuda
  says stderr "3 ranks of the job, but the driver shows only 2 cards"
  CUDA_VISIBLE_DEVICES=0 job failure 2 "$program" "${five[@]}" --out shared --device cuda
  says stderr "ranks 0 and 1 are on the same card"
else
  test_joined_batch 3
  test_evaluation
  test_average
  test_disagreement
  test_endings
fi
