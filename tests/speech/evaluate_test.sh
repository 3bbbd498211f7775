#!/usr/bin/env bash
# evaluate_test.sh PROGRAM: the hypotheses, the normaliser's flags and the confidence interval of tensorlab-speech.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

tone_corpus
expect 0 train --train train.tsv --out model --tokens words --max-steps 1 --device cpu

expect 0 evaluate model train.tsv --hypotheses all.tsv --json --device cpu
says stdout '"wer_interval":['
[[ $(wc -l <all.tsv) == 13 ]] || fail "not every utterance is written"
says all.tsv $'train.tsv:2\tlow-low.wav\tlow low\t'
rate=$(awk -F '\t' 'NR > 1 { words += $5; errors += $6 } END { printf "%.9f", errors / words }' all.tsv)
holds "($rate - $(json_number stdout wer)) ^ 2 < 1e-12"

# A skipped utterance has its line too, and the flags reach the references.
printf 'path\ttext\nlow-low.wav\tMr. LOW, 21%%\nlow-mid.wav\tMID\nabsent.wav\tlow\n' >written.tsv
expect 1 evaluate model written.tsv --english --hypotheses all.jsonl --device cpu
says stdout "on 2 utterances with 6 words"
says stdout "95% confidence: WER"
says stderr "lacks 'mister', 'one', 'percent', 'twenty';"
says all.jsonl '"reference":"mister low twenty one percent"'
says all.jsonl '"raw_reference":"Mr. LOW, 21%"'
[[ $(grep -c '"skipped":null' all.jsonl) == 2 && $(wc -l <all.jsonl) == 3 ]] || fail "the skipped one is not marked"
expect 1 evaluate model written.tsv --case lower --language tr --strip-punctuation --hypotheses all.jsonl --device cpu
says all.jsonl '"reference":"mıd"'

cp train.tsv before
echo low >hot.tsv
for output in ./train.tsv hot.tsv all.csv absent/all.tsv; do
  expect 1 evaluate model train.tsv --hot-words hot.tsv --hypotheses $output --device cpu
  [[ ! -s stdout ]] || fail "$output is refused only after the work"
done
cmp before train.tsv || fail "the manifest is replaced"
