#!/usr/bin/env bash
# learning_test.sh PROGRAM: every built-in model that trains from scratch learns tones by its own recipe.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

tone_corpus
# The program lists its models, so a new one is tested too.
expect 2 train --train train.tsv --out none --model none
read -ra models < <(sed -n 's/.*{\(.*\)}.*/\1/p' stderr | tr , ' ')
((${#models[@]} >= 5)) || fail "the models are not listed"

for model in "${models[@]}"; do
  for objective in ctc transducer; do
    [[ $objective == ctc || $model == conformer ]] || continue
    options=()
    [[ $model != deepspeech2 ]] || options=(--model-option hidden=64)
    expect 0 train --train train.tsv --out "$model-$objective" --model "$model" "${options[@]}" --objective $objective \
      --tokens words --bins 16 --batch 4 --epochs 100 --keep-checkpoints 0 --device cpu
    expect 0 evaluate "$model-$objective" train.tsv --json --device cpu
    echo "$model, $objective: $(json_number stdout wer)"
    holds "$(json_number stdout wer) == 0"
  done
done
echo passed
