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
echo passed
