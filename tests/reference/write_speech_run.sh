#!/usr/bin/env bash
# write_speech_run.sh PROGRAM ARCHIVE: a run of tensorlab-speech that stopped within its second epoch, with the losses of
# an unbroken one. speech-run-1.tar.xz is that of release 1.0.0, and is never written again.
here=$(cd "$(dirname "$0")" && pwd)
archive=$(realpath "${2:?}")
# shellcheck source=tests/support/program.sh
source "$here/../support/program.sh"
# shellcheck source=tests/speech/tones.sh
source "$here/../speech/tones.sh"
# shellcheck source=tests/speech/released_run.sh
source "$here/../speech/released_run.sh"

released_run "$here/wav2vec2-base"
expect 0 "${released[@]}" --out unbroken
losses >released-losses
expect 0 "${released[@]}" --out released --max-steps 4 --keep-checkpoints 1
tar -cJf "$archive" --owner 0 --group 0 released-losses released/checkpoints
