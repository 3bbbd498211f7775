#!/usr/bin/env bash
# tune_test.sh PROGRAM: tensorlab-speech tunes a language model's weights, and the folder then decodes with them.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/tones.sh"

# rate_of ROW: the word error rate in that part of tune's JSON.
rate_of() { sed -E "s/.*\"$1\":\\{\"wer\":([^,]+),.*/\\1/" stdout; }

tone_corpus
expect 0 train --train train.tsv --out model --model deepspeech2 --max-steps 2 --device cpu
expect 0 lm train.tsv --model model --out words.arpa.gz
expect 0 lm train.tsv --model model --order 2 --out other.arpa
tune=(tune model train.tsv --device cpu --beam 4)

expect 2 "${tune[@]}"
says stderr "there is no language model to tune"
expect 2 "${tune[@]}" --lm words.arpa.gz --overwrite
expect 0 "${tune[@]}" --lm words.arpa.gz
says stdout "LM weight"
says stdout "tried on 12 utterances with 27 words"
[[ ! -e model/language_model ]] || fail "tune saves without being asked"

expect 0 "${tune[@]}" --lm words.arpa.gz --save --json
greedy=$(rate_of greedy) untuned=$(rate_of untuned) tuned=$(rate_of tuned)
holds "$tuned <= $greedy && $tuned <= $untuned"
gzip -dc words.arpa.gz | cmp - model/language_model/words.arpa || fail "the folder has another language model"
expect 0 evaluate model train.tsv --device cpu --beam 4 --json
holds "$(json_number stdout wer) == $tuned"
expect 0 evaluate model train.tsv --device cpu --no-lm --json
holds "$(json_number stdout wer) == $greedy"

# The folder's own file, by default or by name, and the file that it came from.
expect 0 "${tune[@]}" --save --json
holds "$(rate_of untuned) == $tuned"
expect 0 "${tune[@]}" --lm model/language_model/words.arpa --save
expect 0 "${tune[@]}" --lm words.arpa.gz --save
gzip -dc words.arpa.gz | cmp - model/language_model/words.arpa || fail "saving again changes the language model"

expect 1 "${tune[@]}" --lm other.arpa --save
says stderr "words.arpa: the folder already has this language model; to replace it, use --overwrite"
[[ ! -s stdout ]] || fail "the refusal comes only after the tuning"
expect 0 "${tune[@]}" --lm other.arpa --save --overwrite
[[ -e model/language_model/other.arpa && ! -e model/language_model/words.arpa ]] || fail "it is not replaced"
[[ -z $(find . -name '.tensorlab-*') ]] || fail "saving leaves files behind"

echo "no audio" >low-low.wav
expect 1 "${tune[@]}"
says stdout "on 11 utterances with 25 words; 1 skipped"
says stderr "these figures are not for the whole corpus"
