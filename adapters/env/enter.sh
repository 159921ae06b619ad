# Sourced before the command, in a project image or where a stock image has something to set up. It puts what
# install.sh made back where it was made. `reprove_ecosystem` names the script that knows how.
# shellcheck shell=sh disable=SC1090,SC1091,SC2034,SC2154

. /reprove/env/tools.sh
. "/reprove/env/$reprove_ecosystem.sh"

# bash has this word, and people write it in commands.
# shellcheck disable=SC2317,SC3046
source() { . "$@"; }

if [ -e /opt/env/root ]; then
    env=/var/tmp/.env
    ln -s /opt/env $env
    root=/workspace/$(cat $env/root)
    enter_project || exit
else
    enter_stock || exit
fi
unset env root reprove_ecosystem
