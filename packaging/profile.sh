# shellcheck shell=sh
export REPROVE_SOCKET="${REPROVE_SOCKET-/run/reprove/reprove.sock}"
