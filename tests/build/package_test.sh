#!/usr/bin/env bash
# package_test.sh CMAKE BUILD_DIR [CMAKE_ARGUMENTS...]: builds a user's project against the installed package, and
# against the source tree.
set -euo pipefail
cmake=$1 build=$2
shift 2
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build_user() {
  "$cmake" -S "$here/package" -B "$work/$1" "${@:2}"
  "$cmake" --build "$work/$1"
  "$work/$1/user"
}

"$cmake" --install "$build" --component library --prefix "$work/first" >/dev/null
mv "$work/first" "$work/moved"
diff -r "$here/../../include" "$work/moved/include"
build_user installed "$@" -DCMAKE_PREFIX_PATH="$work/moved"
build_user added "$@" -DTENSORLAB_SOURCE="$here/../.."

if "$cmake" "$work/installed" -DMORE_COMPONENTS=video >"$work/log" 2>&1; then
  echo "find_package accepted a component that does not exist"
  exit 1
fi
grep 'tensorlab::video is missing' "$work/log"
