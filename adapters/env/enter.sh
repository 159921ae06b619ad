# Sourced before the command in a project image, where it puts what install.sh made back where it was made, and in
# the stock `node` image, which is all that a project with no dependencies needs.
# shellcheck shell=sh

# Most projects have no such script, and are spared a start of Node.
reprove_run_scripts() {
    if [ -e binding.gyp ] || grep -Eqs '"((pre|post)?(install|prepare)|prepublish|workspaces)"|"(file:|\.\.?/)' package.json; then
        node /reprove/node/lifecycle.mjs
    fi
}

reprove_enter_stock() (
    until [ -e package.json ] || [ "$PWD" = /workspace ] || [ "$PWD" = / ]; do
        cd ..
    done
    reprove_run_scripts
)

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
        mkdir -p "$root" && tar -c -C $env/tree . | tar -x --skip-old-files -C "$root" && (cd "$root" && reprove_run_scripts)
    else
        export GOMODCACHE=$env/modules
    fi
}

if [ -e /opt/env/root ]; then reprove_enter; else reprove_enter_stock; fi || exit
unset env root shims others
