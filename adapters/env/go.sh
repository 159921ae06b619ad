# Installs a Go project's modules for install.sh, and puts them in place for enter.sh.
# shellcheck shell=sh disable=SC2154

# conda-forge's Go would otherwise look for a C compiler of its own.
[ ! -d /opt/tools/go-nocgo ] || export CGO_ENABLED="${CGO_ENABLED:-1}" CC="${CC:-gcc}"

install_packages() {
    export GOMODCACHE="$env/modules" GOFLAGS=-modcacherw GONOSUMDB='*' GOPROXY="file://$packages/proxy"
    go mod download
    # Go's cache goes by content, so what it holds of the base can never stand in for the candidate.
    go list -m -f '{{.Dir}}/...' | xargs -d '\n' go test -exec true || true
    mkdir "$env/go-build-cache"
    (cd "$HOME/.cache/go-build" && find . -mindepth 2 -type f | tar -c -T -) | tar -x -C "$env/go-build-cache"
}

enter_project() {
    export GOMODCACHE="$env/modules"
}
