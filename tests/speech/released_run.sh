# shellcheck shell=bash
# The corpus and the command of the run in tests/reference/speech-run-1.tar.xz. It needs tones.sh.

# silence FILE: a second of it.
silence() {
  clip "$1" 8000 1 low
  head -c 8000 /dev/zero | tr '\0' '\200' | dd of="$1" bs=44 seek=1 conv=notrunc status=none
}

# released_run WAV2VEC2: makes the corpus, and sets `released` to the arguments.
released_run() {
  corpus released.tsv 0.32 low mid high "low mid" "high low"
  silence silent.wav
  printf 'silent.wav\tlow\n' >>released.tsv
  # shellcheck disable=SC2034
  released=(train --train released.tsv --valid released.tsv --init "$1" --new-vocab --tokens words --batch 2 --epochs 3
    --dropout 0 --mask-time-prob 0 --lr 1e-3 --device cpu)
}
