#!/usr/bin/env bash
# own_model_test.sh 08_CONFORMER cpu TENSORLAB_SPEECH: a user's family is trained, resumed, saved and recognised.
# own_model_test.sh 08_CONFORMER cuda: the same for a few steps on the GPU, beside the CPU.
here=$(cd "$(dirname "$0")" && pwd)
device=${2:?}
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/../speech/tones.sh"

same_weights() { cmp -s "$1/weights.safetensors" "$2/weights.safetensors" || fail "$1 and $2 differ"; }

on_cpu() {
  tone_corpus
  local run=(train --train train.tsv --valid train.tsv --model-option hidden=32 --model-option layers=1 --bins 16 --batch 2
    --epochs 40 --lr 5e-3 --checkpoint-epochs 0 --device cpu)
  expect 0 "${run[@]}" --out whole
  says whole/model.json '"name": "my-conformer"'
  says whole/model.json '"hidden": 32'
  says whole/report.html "Training my-conformer"
  expect 0 "${run[@]}" --out broken --max-steps 100
  expect 0 "${run[@]}" --out broken --resume
  same_weights whole broken

  expect 0 evaluate whole train.tsv --device cpu
  says stdout "WER 0.00%"
  expect 0 transcribe whole low-mid-high.wav --beam 4 --device cpu
  says stdout $'\tlow mid high'
  expect 0 align whole high-low.wav "high low" --device cpu
  [[ $(cut -f 4 stdout | xargs) == "high low" ]] || fail "the words are not aligned"
  expect 0 summary --model-option hidden=32 --device cpu
  says stdout "planned memory of a training step"
  expect 2 train --train train.tsv --out other --model conformer
  program=$1 expect 1 transcribe whole high-low.wav --device cpu
  says stderr "there is no model 'my-conformer' in this program"

  if ! command -v mpirun >/dev/null || [[ $(readelf -d "$program") != *libmpi* ]]; then
    skip "two ranks need MPI; all else passed"
  fi
  expect 0 train --train train.tsv --out ranks --model-option layers=1 --bins 16 --batch 2 --epochs 2 --device cpu --devices 2
  says stderr "2 ranks"
  losses | awk 'NR == 1 { first = $1 } END { exit !($1 < first) }' || fail "the loss does not fall on two ranks"
}

on_cuda() {
  corpus train.tsv 0.2 low high "low mid" "mid high"
  expect 0 summary --device auto
  [[ $(head -n 1 stderr) != "device: cpu"* ]] || skip "there is no NVIDIA GPU"
  local run=(train --train train.tsv --model-option hidden=16 --model-option layers=1 --tokens words --bins 8 --epochs 4
    --average 0.5 --tf32 off)
  expect 0 "${run[@]}" --out on-cpu --device cpu
  losses >expected
  expect 0 "${run[@]}" --out on-cuda --device cuda --max-steps 2
  losses >actual
  expect 0 "${run[@]}" --out on-cuda --device cuda --resume
  says stderr "resuming from"
  losses | cat actual - | uniq | paste expected - | awk '
    { print "cpu", $1, "cuda", $2; if (NR == 1) first = $1; if (!(($1 - $2) ^ 2 < (0.01 * $1) ^ 2)) bad = 1 }
    END { exit bad || NR != 4 || !($1 < first) }' || fail "the losses differ or do not fall"
  expect 0 transcribe on-cuda low-mid.wav --beam 4 --format json --device cpu
  sed 's/"seconds".*//' stdout >expected
  expect 0 transcribe on-cuda low-mid.wav --beam 4 --format json --device cuda --tf32 off
  sed 's/"seconds".*//' stdout | diff expected - || fail "the transcripts differ"
}

"on_$device" "${3:-}"
echo passed
