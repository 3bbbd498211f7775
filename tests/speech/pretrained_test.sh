#!/usr/bin/env bash
# pretrained_test.sh PROGRAM CLIPS: facebook/wav2vec2-base-960h, which this downloads once (378 MB), gives the texts
# that the transformers library gives. It skips without the clips or the network.
here=$(cd "$(dirname "$0")" && pwd)
clips=$2
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
[[ -d $clips ]] || skip "there is no $clips"

model=${XDG_CACHE_HOME:-$HOME/.cache}/tensorlab/wav2vec2-base-960h
mkdir -p "$model"
for file in {config,vocab,tokenizer_config,preprocessor_config}.json model.safetensors; do
  [[ ! -f $model/$file ]] || continue
  curl -fsSL --connect-timeout 20 --max-time 900 -o "$model/$file.partial" \
    "${HF_ENDPOINT:-https://huggingface.co}/facebook/wav2vec2-base-960h/resolve/main/$file" || skip "cannot download $file"
  mv "$model/$file.partial" "$model/$file"
done

# transformers makes no error on these.
for batch in 1 8; do
  expect 0 evaluate "$model" "$clips/librivox" --batch $batch --device cpu
  says stdout "WER 0.00%, CER 0.00% on 3 utterances with 38 words"
done
expect 0 evaluate "$model" "$clips/LibriSpeech" --chunk-seconds 8 --device cpu
says stdout "WER 0.00%, CER 0.00% on 1 utterance with 36 words"
expect 0 quantize "$model" --out int8 --manifest "$clips/librivox"
says stdout "WER 0.00% in float and 0.00% in int8"
expect 0 transcribe "$model" "$clips/LJ002-0020.wav" --device cpu
says stdout $'\tIN EIGHTEEN THIRTEEN'

# In a model that was converted from fairseq, the blank is <s> and not the pad token.
mkdir fairseq
ln -s "$model"/{model.safetensors,tokenizer_config.json,preprocessor_config.json} fairseq
sed 's/"<pad>": 0, "<s>": 1/"<s>": 0, "<pad>": 1/' "$model/vocab.json" >fairseq/vocab.json
sed 's/"pad_token_id": 0/"pad_token_id": 1/; s/"bos_token_id": 1/"bos_token_id": 0/' "$model/config.json" >fairseq/config.json
printf 'path\ttext\n%s\the was not an ill disposed young man\n' "$clips/librivox/0880.wav" >one.tsv
tune() {
  expect 0 train "$@" --train one.tsv --out tuned --overwrite --epochs 1 --dropout 0 --mask-time-prob 0 \
    --keep-checkpoints 0 --device cpu
}
tune --init "$model"
usual=$(losses)
tune --init fairseq --new-vocab --case upper
holds "$(losses) < $usual + 0.05"
tune --init fairseq
says stderr "its blank is class 0, though pad_token_id is 1"
holds "$(losses) == $usual"
says tuned/config.json '"pad_token_id": 0'
says tuned/vocab.json '"<pad>": 0'

# The clips come with the times that an HMM aligner gives.
expect 0 align "$model" "$clips/librivox/0870.wav" --text-file "$clips/librivox/0870.txt" --device cpu
grep -oE '"b":[0-9.]+,"d":[0-9.]+,"p":[0-9.]+,"t":"[a-z(0-9)]+"' "$clips/librivox/0870.json" | tr ':,' '  ' |
  paste stdout - | awk '{ if ($2 < $7 - 0.15 || $3 > $7 + $9 + 0.15) bad = 1 } END { exit bad || NR != 22 }' ||
  fail "the words are not where the other aligner puts them"
