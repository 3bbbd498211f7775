#!/usr/bin/env bash
# launch.sh small|large COMMAND...: starts a test that is labelled cuda, on the simulator if ctest has chosen it.
[[ -n ${CUDASIM_LIBRARY:-} ]] || exec "${@:2}"
[[ $1 == small ]] || { echo "skipped: this test is too large for the simulator, and needs a GPU" && exit 77; }
echo "This test runs on the simulator, not on a GPU."
exec "$(dirname "$0")/run" "${@:2}"
