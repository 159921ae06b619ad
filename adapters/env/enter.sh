# Sourced before the command in a project image. It puts what install.sh made back where it was made.
# shellcheck shell=sh

reprove_enter() {
    env=/var/tmp/.env
    ln -s /opt/env $env
    root=/workspace/$(cat $env/root)
    shims=${PATH%%:*} others=${PATH#*:}
    if [ -d $env/venv ]; then
        export VIRTUAL_ENV=$env/venv PATH="$shims:$env/venv/bin:$HOME/.project/bin:$others:/reprove/env/bin"
        [ ! -d $env/build ] || (cd "$root" && $env/venv/bin/python /reprove/python/reprove_install.py)
    elif [ -d $env/vendor ]; then
        export PATH="$shims:$env/bin:$others"
        mkdir -p "$HOME/.cargo" "$root/target/debug"
        cp $env/cargo.toml "$HOME/.cargo/config.toml"
        [ -d $env/target/debug ] || return 0
        # Compiled crates are large, and are replaced rather than written to, so links will do.
        (cd $env/target/debug && cp -Rp .fingerprint build "$root/target/debug" && cp -Rs "$PWD/deps" "$root/target/debug")
    elif [ -d $env/tree ]; then
        mkdir -p "$root" && tar -c -C $env/tree . | tar -x --skip-old-files -C "$root"
    else
        export GOMODCACHE=$env/modules
    fi
}

reprove_enter || exit
unset env root shims others
