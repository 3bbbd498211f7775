#!/usr/bin/env bash
# whisper_tiny_test.sh PROGRAM CLIPS: openai/whisper-tiny, which the program downloads once (150 MB), gives the texts
# that the transformers library gives, and none where nobody speaks. It skips without the clips or the network.
here=$(cd "$(dirname "$0")" && pwd)
clips=$2
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/non_speech.sh
source "$here/non_speech.sh"
[[ -d $clips ]] || skip "there is no $clips"

model=openai/whisper-tiny
export HF_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/tensorlab/hub
if ! "$program" summary --model $model --device cpu &>/dev/null; then
  curl -fsSIL --connect-timeout 20 -o /dev/null "${HF_ENDPOINT:-https://huggingface.co}/$model/resolve/main/config.json" ||
    skip "cannot reach $model"
  HF_HUB_OFFLINE=0 expect 0 summary --model $model --device cpu
fi

expect 0 transcribe $model "$clips/librivox/0880.wav" "$clips/LJ002-0020.wav" --device cpu
says stdout $'\tHe was not an ill-disposed young man.'
says stdout $'\tin 1813.'
expect 0 transcribe $model "$clips/librivox/0880.wav" "$clips/LJ002-0020.wav" --dtype int8
says stdout $'\tHe was not an ill-disposed young man.'
says stdout $'\tin 1813.'
expect 0 transcribe $model "$clips/librivox/0880.wav" --beam 3 --language en --device cpu
says stdout $'\tHe was not an ill-disposed young man.'

# The clip comes with the times that an HMM aligner gives.
expect 0 transcribe $model "$clips/librivox/0870.wav" --format json --device cpu
says stdout '"language":"en","segments":[{"text":'
python3 - "$clips/librivox/0870.json" <<'PYTHON' || fail "the words are not where the other aligner puts them"
import json, re, sys
theirs = [(re.sub(r"\(\d\)", "", word["t"]), word["b"] + word["d"] / 2) for word in json.load(open(sys.argv[1]))["w"]]
ours = [(word["word"].lower().strip(",."), word["start"], word["end"]) for word in json.load(open("stdout"))["words"]]
known = [word for word in ours if word[0] in dict(theirs)]
placed = [word for word in known if any(text == word[0] and word[1] - 0.1 < at < word[2] + 0.1 for text, at in theirs)]
sys.exit(len(known) < 15 or placed != known)
PYTHON

expect 0 transcribe $model "$clips/LJ002-0020.wav" --prompt "It was in eighteen twelve, or eighteen ten." --device cpu
says stdout "eighteen thirteen"
espeak-ng -v de -w german.wav "Guten Morgen. Das Wetter ist heute sehr schön."
expect 0 transcribe $model german.wav --format json --device cpu
says stdout '"language":"de"'
expect 0 transcribe $model german.wav --translate --device cpu
says stdout "morning"

write_non_speech quiet
expect 0 transcribe $model quiet --device cpu
[[ $(grep -c $'\t$' stdout) == 20 ]] || fail "words were invented"
