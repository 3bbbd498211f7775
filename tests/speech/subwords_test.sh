#!/usr/bin/env bash
# subwords_test.sh PROGRAM: models of subwords, under CTC and as a transducer, from their tokenizer to aligned words.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

tone_corpus
run=(train --train train.tsv --tokens subwords --vocab-size 14 --subword-algorithm bpe --model-option layers=2 --bins 16
  --batch 4 --epochs 60 --no-spec-augment --speeds 1 --checkpoint-epochs 0 --device cpu)

for objective in ctc transducer; do
  expect 0 "${run[@]}" --objective $objective --out $objective
  says stderr "with 14 classes for subwords"
  [[ -s $objective/tokenizer.model ]] || fail "the folder has no tokenizer"
  expect 0 evaluate $objective train.tsv --device cpu
  says stdout "WER 0.00%"
  expect 0 lm train.tsv --model $objective --order 2 --out words.arpa
  expect 0 transcribe $objective high-low-mid.wav --lm words.arpa --hot-word mid --format json --device cpu
  says stdout '"text":"high low mid"'
  says stdout '{"word":"low","start":0.'
  expect 0 tune $objective train.tsv --lm words.arpa --device cpu
  expect 0 align $objective low-mid-high.wav "Low, mid high" --device cpu
  [[ $(cut -f 4 stdout | xargs) == "Low, mid high" ]] || fail "the words are not aligned"
done

# A resumed run takes its tokenizer and its objective from the checkpoint.
expect 0 "${run[@]}" --objective transducer --out broken --max-steps 50
expect 1 "${run[@]/14/13}" --out broken --resume
says stderr "the subwords was '14"
expect 0 "${run[@]}" --out broken --resume
cmp -s broken/weights.safetensors transducer/weights.safetensors || fail "the resumed run differs"

# Another objective keeps the layers below it, and the rows of the tokens.
expect 0 train --train train.tsv --init transducer --objective ctc --epochs 1 --lr 1e-6 --out back --device cpu
expect 0 evaluate back train.tsv --device cpu
says stdout "WER 0.00%"

expect 0 train --train train.tsv --init "$here/../reference/wav2vec2-base" --new-vocab --vocab ctc/tokenizer.model --epochs 1 \
  --out wav2vec2 --device cpu
cmp -s wav2vec2/tokenizer.model ctc/tokenizer.model || fail "the Hugging Face folder lacks the tokenizer"
expect 0 check train.tsv --model wav2vec2
says stdout "different subwords"

# Letters are too many for a frame every 80 ms, so the default becomes subwords, also for the rest of the run.
expect 0 train --train train.tsv --model asrt251 --bins 8 --epochs 2 --max-steps 1 --out coarse --device cpu
says stderr "classes for subwords"
says stderr "12 utterances, 0 skipped"
expect 0 train --train train.tsv --out coarse --resume --device cpu
says stderr "resuming from"

# A model that is replaced takes its tokenizer with it.
expect 0 train --train train.tsv --out broken --overwrite --epochs 1 --device cpu
[[ ! -e broken/tokenizer.model ]] || fail "the old tokenizer stays"

printf x >>ctc/tokenizer.model
expect 1 transcribe ctc low-mid.wav --device cpu
says stderr "tokenizer.model is damaged"
mkdir taken && echo mine >taken/tokenizer.model
expect 1 "${run[@]}" --out taken
says stderr "taken/tokenizer.model: exists and is not part of a model that tensorlab saved"
echo passed
