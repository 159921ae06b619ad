# Installs a Node project's packages for install.sh, and puts them in place for enter.sh.
# shellcheck shell=sh disable=SC2154

# An addon is compiled against the headers of the Node that runs it, which node-gyp would try to download.
use_own_headers() {
    for prefix in /usr /var/tmp/.tools/nodejs; do
        [ ! -d $prefix/include/node ] || export npm_config_nodedir=$prefix
    done
    unset prefix
}

install_packages() {
    use_own_headers
    mkdir "$env/tree"
    # What the base tracks there must not stand in for the candidate.
    find . -name node_modules -prune -exec rm -rf {} +
    if [ -s "$packages/manager.txt" ]; then install_with_manager; else install_with_npm; fi
    find . -name node_modules -prune -print0 | tar -c --null -T - | tar -x -C "$env/tree"
}

install_with_npm() {
    # The one that was resolved for a project that has none.
    [ ! -e "$packages/package-lock.json" ] || cp "$packages/package-lock.json" .
    [ -e package-lock.json ] || [ -e npm-shrinkwrap.json ] || return 0
    node /reprove/node/lock.mjs "$packages"
    # Some releases of npm would copy a linked folder, which is the base's.
    export npm_config_install_links=false
    with_registry npm ci --package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
    npm rebuild --loglevel=error > /var/tmp/npm.log 2>&1 || explain_script /var/tmp/npm.log
}

# Only the last lines are shown, and there npm and node-gyp say nothing of the cause.
explain_script() {
    sed -E 's/^npm (ERR!|error) ?//' "$1" | grep -Ev '^(node-pre-gyp |gyp |Failed to execute|$)|complete log|/_logs/' || true
    grep -m 1 'gyp ERR! stack' "$1" || true
    package=$(sed -nE 's,^npm (ERR!|error) path .*node_modules/,,p' "$1" | head -n 1)
    echo "the install script of ${package:-a package} failed"
    exit 1
}

install_with_manager() {
    manager=$(cat "$packages/manager.txt")
    mkdir "$env/manager" "$env/bin"
    tar -xzf "$packages"/manager/*.tgz --strip-components=1 -C "$env/manager"
    ln -s /reprove/env/manager "$env/bin/$manager"
    cp "$packages/members.txt" "$env/members"
    add_to_path "$env/bin"
    node /reprove/node/manager-settings.mjs "$packages"
    case $manager in
        pnpm) with_registry pnpm install --frozen-lockfile --package-import-method=copy --reporter=append-only ;;
        *) if grep -q '^__metadata:' yarn.lock; then
            # Yarn gives a package from a repository a new hash here.
            [ ! -s "$packages/remotes.txt" ] || export YARN_ENABLE_IMMUTABLE_INSTALLS=false
            with_registry yarn install --inline-builds
        else
            with_registry yarn install --frozen-lockfile --non-interactive --ignore-engines --no-progress
        fi ;;
    esac
}

with_registry() {
    node /reprove/node/registry.mjs "$packages" "$@"
}

enter_project() {
    [ ! -d "$env/bin" ] || add_to_path "$env/bin"
    mkdir -p "$root" && tar -c -C "$env/tree" . | tar -x --skip-old-files -C "$root" && (cd "$root" && run_own_scripts)
}

# The stock image is all that a project with no dependencies needs.
enter_stock() (
    until [ -e package.json ] || [ "$PWD" = /workspace ] || [ "$PWD" = / ]; do
        cd ..
    done
    run_own_scripts
)

# Most projects have no such script, and are spared a start of Node.
run_own_scripts() {
    if [ -e binding.gyp ] || [ -e pnpm-workspace.yaml ] ||
        grep -Eqs '"((pre|post)?(install|prepare)|prepublish|workspaces)"|"(file:|\.\.?/)' package.json; then
        use_own_headers
        node /reprove/node/lifecycle.mjs
    fi
}
