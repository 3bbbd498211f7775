#!/usr/bin/env bash
# discarded_test.sh COMPILER [FLAGS...]: in discarded.cpp, exactly the lines that say "warns" get a warning.
set -euo pipefail
source=$(dirname "$0")/discarded.cpp
warned=$(LC_ALL=C "$@" -fsyntax-only "$source" 2>&1 | sed -n 's/.*discarded\.cpp:\([0-9]*\):.*\(warning\|error\):.*/\1 \2/p' | sort -nu)
diff <(grep -n '// warns$' "$source" | sed 's/:.*/ warning/') - <<<"$warned"
