#!/usr/bin/env bash
# phones_test.sh PROGRAM: a model of phones, from its lexicon to words.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

tone_corpus
clip other.wav 8000 0.32 low high mid
printf '%s\n' ';;; Each pitch is a phone.' 'LOW L' 'MID M' 'HIGH H' >tones.dic
printf 'other.wav\tlow top mid\n' | cat train.tsv - >more.tsv
expect 0 train --train more.tsv --lexicon tones.dic --out model --bins 16 --batch 4 --epochs 60 --device cpu
cat stdout stderr >log
says log "the lexicon lacks 'top'"
says model/lexicon.txt $'MID\tM'

sed 's/LOW L/LOW H/; s/HIGH H/HIGH L/' tones.dic >swapped.dic
expect 1 train --train more.tsv --lexicon swapped.dic --out model --bins 16 --batch 4 --resume --device cpu
says stderr "the vocabulary was '4 classes"

expect 0 evaluate model train.tsv --json --device cpu
holds "$(json_number stdout wer) == 0"
! grep -q lacks stderr || fail "evaluate warns of words that the lexicon has"
expect 0 align model low-mid-high.wav "Low, mid, high." --device cpu
says stdout $'\tmid,\t'

printf '%s\n' 'rise L M H' 'soar L M H' 'hiss S' 'hum M' >other.dic
expect 0 transcribe model low-mid-high.wav --lexicon other.dic --device cpu
says stdout $'\trise'
says stderr "1 of its 4 pronunciations cannot be used"
printf '%s\n' soar soar rise hum >text.txt
expect 0 lm text.txt --order 2 --out words.arpa
expect 0 transcribe model low-mid-high.wav --lexicon other.dic --lm words.arpa --device cpu
says stdout $'\tsoar'
echo 'go G OW' >english.dic
expect 1 transcribe model low-mid-high.wav --lexicon english.dic --device cpu
says stderr "does not fit the model"
