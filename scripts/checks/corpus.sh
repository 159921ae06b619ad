#!/usr/bin/env bash
# Scores a corpus in which some false claims cannot be seen through.
#
# Usage: scripts/check corpus REPROVE SCORER CORPUS FALSE_ACCEPTS
#
# SCORER is a program that takes the binary and `--corpus`, and ends with a line of totals. The check fails if there
# are more false accepts than the number given, or if any other verdict is wrong.
set -euo pipefail
scores=$(python3 "$2" "$1" --corpus "$3" || true)
echo "$scores"

totals='false accepts ([0-9]+)/[1-9][0-9]*, false rejects 0/[1-9][0-9]*, wrong verdicts ([0-9]+)/[0-9]+$'
[[ $scores =~ $totals ]] || exit 1
[ "${BASH_REMATCH[1]}" -le "$4" ] && [ "${BASH_REMATCH[2]}" -eq "${BASH_REMATCH[1]}" ]
