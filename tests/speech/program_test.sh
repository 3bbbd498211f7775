#!/usr/bin/env bash
# program_test.sh PROGRAM [cpu|cuda|brief]: runs tensorlab-speech on clips of tones, in which each pitch is a word.
# With `cuda` it compares that device with the CPU, and exits 77 where there is no card.
# With `brief`, for sanitizers, it runs the paths of bad input with a model that has not learned.
set -euo pipefail
mode=${2:-}
export LC_ALL=C
program=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "FAILED: $*"
  tail -n 20 stdout stderr
  exit 1
}

# expect STATUS ARGUMENTS...: runs the program, and leaves what it printed in the files stdout and stderr.
expect() {
  local status=0
  "$program" "${@:2}" >stdout 2>stderr || status=$?
  [[ $status == "$1" ]] || fail "'${*:2}' gave status $status, not $1"
}

says() { grep -qF -- "$2" "$1" || fail "$1 lacks: $2"; }
losses() { sed -n 's/^epoch [0-9]*: loss \([^,]*\),.*/\1/p' stdout; }
# json_number FILE KEY: the first number after that key.
json_number() { sed -n "s/.*\"$2\":[^0-9]*\([0-9.e+-]*\).*/\1/p" "$1"; }

little_endian() {
  local byte
  for ((byte = 0; byte < $1; ++byte)); do printf '%b' "\\x$(printf %02x $(($2 >> 8 * byte & 255)))"; done
}

# clip FILE RATE SECONDS_A_WORD WORDS...: an 8-bit WAV of tones with short pauses, over faint noise.
clip() {
  awk -v rate="$2" -v seconds="$3" -v text="${*:4}" 'BEGIN {
    hertz["low"] = 400; hertz["mid"] = 1200; hertz["high"] = 2600
    count = split(text, words); length_ = int(rate * seconds); noise = 1
    for (w = 1; w <= count; ++w) for (i = 0; i < length_; ++i) {
      noise = noise * 16807 % 2147483647
      loudness = i > length_ / 4 && i < length_ * 3 / 4 ? 80 : 0
      printf "%c", int(126 + noise % 5 + loudness * sin(6.2831853 * hertz[words[w]] * i / rate))
    }
  }' >samples
  local size
  size=$(wc -c <samples)
  {
    printf RIFF && little_endian 4 $((36 + size)) && printf 'WAVEfmt \x10\0\0\0\x01\0\x01\0'
    little_endian 4 "$2" && little_endian 4 "$2" && printf '\x01\0\x08\0data' && little_endian 4 "$size"
    cat samples
  } >"$1"
}

# corpus MANIFEST SECONDS_A_WORD TEXTS...
corpus() {
  local text
  printf 'path\ttext\n' >"$1"
  for text in "${@:3}"; do
    clip "${text// /-}.wav" 8000 "$2" "$text"
    printf '%s\t%s\n' "${text// /-}.wav" "$text" >>"$1"
  done
}

tone_corpus() { corpus train.tsv 0.32 {low,mid,high}\ {low,mid,high} "low mid high" "high low mid" "mid high low"; }

test_learning() {
  tone_corpus
  expect 0 train --train train.tsv --valid train.tsv --out model --tokens words --bins 16 --batch 4 --epochs 30 \
    --device cpu --progress-seconds 0
  [[ $(head -n 1 stderr) == "device: cpu"* ]] || fail "the first line does not name the device"
  [[ $(losses | wc -l) == 30 ]] || fail "not one line for each epoch"
  says stdout "WER 0.00%"
  says stderr " audio s/s "
  expect 0 evaluate model train.tsv --json --device cpu
  says stdout '{"wer":0,"cer":0,"utterances":12,"words":27,"skipped":0'

  # shellcheck disable=SC2046
  clip long.wav 8000 0.32 $(printf 'low mid high %.0s' {1..21})
  clip "other rate.wav" 11025 0.32 low mid high
  expect 0 transcribe model "other rate.wav" high-low.wav long.wav --device cpu
  [[ $(head -n 2 stdout) == $'other rate.wav\tlow mid high\nhigh-low.wav\thigh low' ]] || fail "wrong transcripts"
  (($(tail -n 1 stdout | wc -w) > 55)) || fail "a 20 s clip was not transcribed to its end"
}

test_seed() {
  local run
  for run in a:1 b:1 c:2; do
    expect 0 train --train train.tsv --out "${run%:*}" --seed "${run#*:}" --bins 8 --epochs 1 --dropout 0.1 \
      --model asrt251 --tokens words --device cpu
  done
  cmp -s a/weights.safetensors b/weights.safetensors || fail "one seed gave two models"
  ! cmp -s a/weights.safetensors c/weights.safetensors || fail "two seeds gave one model"
}

test_other_models() {
  local model
  for model in asrt261 deepspeech2; do
    expect 0 train --train train.tsv --out "$model" --model "$model" --tokens words --bins 8 --epochs 2 --batch 4 \
      --lr 3e-4 --device cpu
    losses | awk 'NR == 1 { first = $1 } END { exit !($1 < first) }' || fail "the loss of $model does not fall"
    expect 0 evaluate "$model" train.tsv --json --device cpu
    says stdout '"utterances":12'
  done
}

test_bad_utterances() {
  clip short.wav 8000 0.25 low
  clip tiny.wav 8000 0.01 low
  echo "this is not audio" >text.wav
  head -c 2000 low-mid.wav >cut.wav
  cp train.tsv bad.tsv
  printf '%s\t%s\n' absent.wav low text.wav "low mid" short.wav "low low mid high mid" cut.wav "low mid" \
    tiny.wav LOW >>bad.tsv
  expect 0 train --train bad.tsv --out skipping --tokens words --bins 8 --epochs 1 --device cpu
  says stderr "bad.tsv:14: absent.wav: cannot open: No such file or directory; skipped"
  says stderr "bad.tsv:15: text.wav: cannot read audio"
  says stderr "bad.tsv:16: short.wav gives 3 frames, but its 5 labels need 6; skipped"
  says stderr "bad.tsv:17: cut.wav: is cut short"
  says stderr "bad.tsv: 12 utterances, 5 skipped"

  # Clips that are too short are scored, since a user would get their text too.
  expect 0 evaluate model bad.tsv --json --device cpu
  says stdout '"utterances":14,"words":33,"skipped":3'
  says stderr "bad.tsv:14: absent.wav"
  says stderr "bad.tsv:18: the model's vocabulary lacks 'LOW'"
  [[ $mode == brief ]] || awk "BEGIN { exit !($(json_number stdout wer_with_skipped) > $(json_number stdout wer)) }" ||
    fail "skipped words do not count in wer_with_skipped"

  expect 1 transcribe model absent.wav tiny.wav low-mid.wav --device cpu
  says stderr "absent.wav: cannot open"
  [[ $(cut -f 1 stdout) == $'tiny.wav\nlow-mid.wav' ]] || fail "a bad file stopped the others"
  [[ $mode == brief || $(cut -f 2 stdout) == $'\nlow mid' ]] || fail "a bad file changed the others' text"

  printf 'path\ttext\nabsent.wav\tlow\n' >none.tsv
  expect 1 train --train none.tsv --out none --device cpu
  says stderr "none.tsv: no utterance is usable"
  expect 1 evaluate model none.tsv --device cpu
  [[ ! -e none && ! -s stdout ]] || fail "there is a result without utterances"
}

test_refusals() {
  expect 0 --help
  says stdout transcribe
  expect 2
  expect 2 train --train train.tsv --out x --epochs 0
  local wrong
  for wrong in --bins=4 --device=tpu --lr=nan --dropout=1 --sample-rate=16; do
    expect 2 train --train train.tsv --out x "$wrong"
    says stderr "${wrong%=*}: "
  done
  expect 1 train --train train.tsv --out x --device cpu --dtype bf16
  says stderr "needs a GPU"
  CUDA_VISIBLE_DEVICES=-1 expect 1 train --train train.tsv --out x --device cuda
  expect 1 train --train train.tsv --out train.tsv/x --device cpu
  says stderr "train.tsv: is not a folder"
  [[ ! -s stdout && ! -e x ]] || fail "training began"

  cp -r model kept
  expect 1 train --train train.tsv --out kept --tokens words --bins 8 --epochs 3 --lr 1e30 --device cpu
  says stderr "nothing is saved"
  diff -r model kept || fail "a run that diverged changed the folder"

  cp a/weights.safetensors kept
  expect 1 evaluate kept train.tsv --device cpu
  says stderr "do not belong together"
  cp model/weights.safetensors kept
  printf damage | dd of=kept/weights.safetensors bs=1 seek=100000 conv=notrunc status=none
  expect 1 transcribe kept low-mid.wav --device cpu
  says stderr "kept/weights.safetensors: '"
  says stderr "fails its checksum"
}

# Nine rows of unequal length, so that Cuda pads the batch as well as the time.
test_cuda_follows_cpu() {
  corpus train.tsv 0.1 low mid high "low mid" "low high" "mid low" "mid high" "high low" "high mid"
  local options=(--train train.tsv --tokens words --bins 8 --batch 9 --epochs 3 --lr 2e-4)
  expect 0 train "${options[@]}" --out on-cpu --device cpu
  losses >cpu-losses
  expect 0 train "${options[@]}" --out on-cuda --device cuda
  [[ $(head -n 1 stderr) == "device: cuda:"* ]] || fail "the first line does not name the card"
  # Cards round to TF32, so the losses agree to a percent; over the run they fall by much more.
  losses | paste cpu-losses - | awk '
    { print "cpu", $1, "cuda", $2; if (NR == 1) first = $1; if (!(($1 - $2) ^ 2 < (0.01 * $1) ^ 2)) bad = 1 }
    END { exit bad || NR != 3 || !($1 < 0.9 * first) }' || fail "the losses differ or do not fall"

  expect 0 transcribe on-cuda low-mid.wav high.wav --device cpu
  mv stdout cpu-text
  expect 0 transcribe on-cuda low-mid.wav high.wav --device cuda
  diff cpu-text stdout || fail "the transcripts differ"
}

# A step's loss shows the forward pass, and the next one's the update too. Later steps drift apart by chance: with
# batch norm, bf16 flips the sign of a tenth of Adam's first updates, in PyTorch too.
test_mixed_precision_follows_float() {
  local run
  head -n 5 train.tsv >few.tsv
  for run in {asrt251,asrt251bn,asrt261,deepspeech2}:bf16 asrt261:half; do
    local options=(--train few.tsv --model "${run%:*}" --tokens words --bins 8 --epochs 3 --lr 2e-4)
    expect 0 train "${options[@]}" --out in-float --device cpu
    losses >cpu-losses
    expect 0 train "${options[@]}" --out mixed --device cuda --dtype "${run#*:}"
    losses | paste cpu-losses - | head -n 2 | awk '
      { print "float", $1, "mixed", $2; if (!(($1 - $2) ^ 2 < (0.03 * $1) ^ 2)) bad = 1 } END { exit bad || NR != 2 }' ||
      fail "$run strays from float"
  done
}

# Only the simulator counts calls. It need not compute anything for that.
test_steps_do_not_wait() {
  local steps key row
  rm -f 3.json 9.json
  for steps in 3 9; do
    printf 'path\ttext\n' >same.tsv
    for ((row = 0; row < steps; ++row)); do printf 'low.wav\tlow\nlow-mid.wav\tlow mid\n' >>same.tsv; done
    CUDASIM_DRY=1 CUDASIM_STATS=$steps.json expect 0 train --train same.tsv --out counted --tokens words --bins 8 \
      --batch 2 --epochs 1 --dropout 0.1 --progress-seconds 1e9 --device cuda "$@"
    [[ -s $steps.json ]] || return 0
  done
  (($(json_number 9.json kernel_launches) > $(json_number 3.json kernel_launches))) ||
    fail "more steps launched no more kernels"
  for key in mallocs async_mallocs host_mallocs synchronizations d2h_pinned d2h_pageable h2d_pageable; do
    [[ -n $(json_number 3.json $key) && $(json_number 3.json $key) == "$(json_number 9.json $key)" ]] ||
      fail "$key: $(json_number 3.json $key) in 3 steps, but $(json_number 9.json $key) in 9"
  done
}

test_out_of_memory() {
  [[ -s 3.json ]] || return 0 # only the simulator can be given less memory
  clip big.wav 8000 100 low
  printf 'path\ttext\nbig.wav\tlow\n' >big.tsv
  CUDASIM_DRY=1 CUDASIM_MEMORY_MB=96 expect 1 train --train big.tsv --out counted --tokens words --device cuda
  says stderr "cannot allocate"
  says stderr "big.tsv:2 (big.wav)"
}

if [[ $mode == cuda ]]; then
  # Without a card, `auto` takes the CPU. A card that cannot be used is an error, here too.
  expect 1 evaluate absent absent.tsv --device auto
  if [[ $(head -n 1 stderr) == "device: cpu"* ]]; then
    echo "skipped: there is no NVIDIA card"
    exit 77
  fi
  test_cuda_follows_cpu
  test_mixed_precision_follows_float
  test_steps_do_not_wait
  test_steps_do_not_wait --model asrt261 --dtype half
  for model in asrt251 asrt251bn asrt261 deepspeech2; do test_steps_do_not_wait --model "$model" --dtype bf16; done
  test_out_of_memory
elif [[ $mode == brief ]]; then
  tone_corpus
  expect 0 train --train train.tsv --out model --tokens words --bins 16 --epochs 1 --device cpu
  test_seed
  test_bad_utterances
  test_refusals
else
  test_learning
  test_seed
  test_other_models
  test_bad_utterances
  test_refusals
fi
echo passed
