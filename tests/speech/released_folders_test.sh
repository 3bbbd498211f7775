#!/usr/bin/env bash
# released_folders_test.sh PROGRAM ARCHIVE: each model folder of a release gives the logits that it gave then, and can be
# trained further. tests/reference/write_model_folders.py makes such an archive.
archive=$(realpath "${2:?}")
# shellcheck source=tests/support/program.sh
source "$(dirname "$0")/../support/program.sh"

# same_logits EXPECTED ACTUAL: two .npy files of floats agree in shape, and element by element.
same_logits() {
  python3 - "$@" <<'PYTHON'
import array, math, sys

def read(path):
    header, _, data = open(path, "rb").read().partition(b"\n")
    return header[10:].split(), array.array("f", data)

(header, expected), (other_header, actual) = map(read, sys.argv[1:])
close = [math.isclose(a, b, rel_tol=1e-4, abs_tol=2e-5) for a, b in zip(expected, actual, strict=True)]
sys.exit(not (header == other_header and close and all(close)))
PYTHON
}

python3 -m tarfile --extract "$archive"
printf 'path\ttext\nclip.wav\tab cd\n' >train.tsv
for model in asrt251 asrt251bn asrt261 deepspeech2 wav2vec2; do
  expect 0 logits $model clip.wav --out now-$model --device cpu
  same_logits $model/clip.npy now-$model/clip.npy || fail "$model gives other logits than its release did"
  expect 0 train --init $model --train train.tsv --epochs 3 --lr 1e-3 --out tuned-$model --device cpu
  expect 0 logits tuned-$model clip.wav --out tuned-$model --device cpu
  ! same_logits $model/clip.npy tuned-$model/clip.npy || fail "training left $model as it was"
done

# Their normalisers took tags for text, and still do. A model with a new vocabulary leaves tags out.
printf 'path\ttext\nclip.wav\tab [noise] cd\n' >tagged.tsv
for model in deepspeech2 wav2vec2 tuned-wav2vec2; do
  expect 0 evaluate $model tagged.tsv --device cpu
  says stdout "with 3 words"
done
expect 0 train --init wav2vec2 --new-vocab --train tagged.tsv --epochs 1 --out untagged --device cpu
says stderr "with 7 classes"
expect 0 evaluate untagged tagged.tsv --device cpu
says stdout "with 2 words"

# A folder's language model decodes unless it is replaced or turned off. Each of these knows one word.
arpa() { printf '\\data\\\nngram 1=1\n\n\\1-grams:\n0\t%s\n\n\\end\\\n' "$1"; }
expect 0 transcribe wav2vec2 clip.wav --device cpu
mv stdout greedy
mkdir wav2vec2/language_model
echo "mmap lm" >wav2vec2/language_model/5gram.bin
expect 0 transcribe wav2vec2 clip.wav --device cpu
says stderr "5gram.bin: is in KenLM's binary format, so decoding goes on without a language model"
cmp -s stdout greedy || fail "a binary language model changed the text"
arpa ab >wav2vec2/language_model/1gram.arpa
echo '{"alpha": 3, "beta": 2}' >wav2vec2/language_model/attrs.json
expect 0 transcribe wav2vec2 clip.wav --device cpu --n-best 2 --lm wav2vec2/language_model/1gram.arpa --lm-weight 3 --word-score 2
mv stdout named
expect 0 transcribe wav2vec2 clip.wav --device cpu --n-best 2
cmp -s stdout named || fail "the folder's language model or its weights are not used"
expect 0 transcribe wav2vec2 clip.wav --device cpu
says stdout $'\tab'
arpa dc >other.arpa
expect 0 transcribe wav2vec2 clip.wav --device cpu --lm other.arpa --lm-weight 3
says stdout $'\tdc'
expect 0 transcribe wav2vec2 clip.wav --device cpu --no-lm
cmp -s stdout greedy || fail "--no-lm does not decode greedily"

# A model.json that asks for far more than the weights hold is refused before the model is built.
python3 - <<'PYTHON'
import json, pathlib

path = pathlib.Path("deepspeech2/model.json")
root = json.loads(path.read_text())
root["vocabulary"]["classes"] += [""] * 200_000
path.write_text(json.dumps(root))
# Without their copy of the description, as another program saves them.
weights = pathlib.Path("deepspeech2/weights.safetensors")
weights.write_bytes(weights.read_bytes().replace(b'"tensorlab.', b'"elsewhere.'))
PYTHON
expect 1 transcribe deepspeech2 clip.wav --device cpu --memory-mb 100
says stderr "does not fit the model that model.json describes; different: output.weight"
echo passed
