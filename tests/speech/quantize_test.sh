#!/usr/bin/env bash
# quantize_test.sh PROGRAM REFERENCE: `quantize` and `--dtype int8`, on a small model of each family.
here=$(cd "$(dirname "$0")" && pwd)
reference=$(realpath "$2")
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"

espeak-ng -w one.wav "one two three"
espeak-ng -w two.wav "four five"
printf 'path\ttext\none.wav\tone two three\ntwo.wav\tfour five\n' >corpus.tsv
expect 0 train --train corpus.tsv --out own --model deepspeech2 --model-option hidden=32 --model-option layers=1 \
  --tokens chars --epochs 1 --device cpu
expect 0 train --train corpus.tsv --out wide --model conformer --model-option hidden=32 --model-option layers=1 \
  --objective transducer --tokens chars --epochs 1 --device cpu

for model in "$reference"/{wav2vec2-base,whisper} wide own; do
  rm -rf small
  expect 0 quantize "$model" --out small --manifest corpus.tsv --json
  holds "$(json_number stdout bytes_after) < 0.9 * $(json_number stdout bytes_before)"
  before=$(json_number stdout cer_before) after=$(json_number stdout cer_after)
  # The reported rates are those of the two folders, and the stored model is the one that --dtype int8 makes.
  expect 0 evaluate "$model" corpus.tsv --json --device cpu
  grep -qF "\"cer\":$before," stdout || fail "$model: the rate before is not that of evaluate"
  expect 0 evaluate small corpus.tsv --json --device cpu
  grep -qF "\"cer\":$after," stdout || fail "$model: the rate after is not that of evaluate"
  [[ $model != */whisper ]] || continue
  rm -rf stored made float
  expect 0 logits small one.wav --out stored --device cpu
  expect 0 logits "$model" one.wav --out made --dtype int8
  expect 0 logits "$model" one.wav --out float --device cpu
  cmp stored/one.npy made/one.npy || fail "$model: the stored model differs from --dtype int8"
  ! cmp -s float/one.npy made/one.npy || fail "$model: --dtype int8 computed in float"
done

expect 0 quantize own --out small --manifest corpus.tsv
says stdout "in int8, a change of"
expect 1 quantize "$reference/parakeet-ctc" --out narrow
says stderr "has no layer that is wide enough"
expect 1 quantize small --out again
says stderr "small: is already quantised"
expect 1 quantize own --out own
says stderr "own: holds a model in float, which would be lost"
expect 1 quantize own --out unmade --manifest missing.tsv
[[ ! -e unmade ]] || fail "a folder was written before the manifest was checked"
expect 1 transcribe own one.wav --dtype int8 --device cuda
says stderr "--dtype int8 runs only on the CPU"
expect 2 train --train corpus.tsv --out other --dtype int8

# A language for scoring is not stored.
expect 0 quantize "$reference/whisper" --out any
expect 0 quantize "$reference/whisper" --out scored --language de
diff -r any scored || fail "--language changed the stored model"

# A language model comes along. Fine-tuning starts from the rounded weights, and gives a folder in float.
cp -r "$reference/wav2vec2-base" with-lm
mkdir with-lm/language_model
expect 0 lm corpus.tsv --model own --order 2 --out with-lm/language_model/words.arpa
expect 0 quantize with-lm --out small-lm
diff -r with-lm/language_model small-lm/language_model || fail "the language model was not copied"
expect 0 quantize with-lm --out small-lm
expect 1 quantize "$reference/wav2vec2-base" --out small-lm
says stderr "small-lm/language_model: is not the language model of"
says small-lm/config.json '"quantization_config"'
expect 0 train --init small-lm --train corpus.tsv --out tuned --new-vocab --epochs 1 --device cpu
! grep -q quantization_config tuned/config.json || fail "a model in float is marked as quantised"
