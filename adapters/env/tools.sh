# Puts an image's toolchain and servers where they were installed, and on the PATH.
# shellcheck shell=sh

# After the shims, which must stay first.
add_to_path() {
    PATH=${PATH%%:*}:$1:${PATH#*:}
}

enter_stock() {
    :
}

if [ -d /opt/tools ]; then
    ln -s /opt/tools /var/tmp/.tools
    for tool in /var/tmp/.tools/*/bin; do
        add_to_path "$tool"
    done
    unset tool
fi
