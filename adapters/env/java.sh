# Installs a Maven project's artifacts for install.sh, and puts them in place for enter.sh.
# shellcheck shell=sh disable=SC2154

[ ! -d /opt/tools/openjdk ] || export JAVA_HOME=/var/tmp/.tools/openjdk/lib/jvm

# Plugins ask for more once they run, so they are run here, on no test. The base itself need not build.
install_packages() {
    mkdir "$env/maven"
    tar -xzf "$packages/$(cat "$packages/maven.txt")" --strip-components=1 -C "$env/maven"
    mv "$packages/repository" "$env/repository"
    list_plugins
    use_maven
    # The adapter keeps what each module compiles to.
    [ ! -s "$packages/trusted.txt" ] || REPROVE_KEEPS_CLASSES=1 mvn --quiet --fail-at-end test-compile > /dev/null 2>&1 || true
    "$env/maven/bin/mvn" --offline --batch-mode --fail-at-end test '-Dtest=*#noSuchTest' \
        -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false > /var/tmp/maven.log 2>&1 && return
    grep -Eq '^\[ERROR.*(in offline mode|Error resolving version for plugin)' /var/tmp/maven.log || return 0
    lacking=$(sed "s/version for plugin '\([^']*\)'/the artifact \1:RELEASE/" /var/tmp/maven.log |
        grep -oE '(the artifact|The POM for) [^ ]+:[^ ]+|[^ ]+:[^ ]+ \(absent\)' |
        grep -oE '[^ ]+:[^ ]+' | sort -u | head -n 50 | paste -sd,)
    echo "Maven lacks $lacking"
    exit 1
}

# Where nothing gives a plugin's version, Maven chooses among those that are listed.
list_plugins() {
    for plugin in "$env"/repository/org/apache/maven/plugins/*-plugin; do
        versions=$(find "$plugin" -name '*.jar' -printf '%P\n' | sed 's,\([^/]*\).*,<version>\1</version>,')
        echo "<metadata><versioning><versions>$versions</versions></versioning></metadata>" \
            > "$plugin/maven-metadata-local.xml"
    done
}

# Maven reads the image's artifacts, and writes to a repository of the run's own.
use_maven() {
    add_to_path "$env/maven/bin"
    export MAVEN_ARGS="-Dmaven.repo.local.tail=$env/repository"
}

enter_project() {
    use_maven
    # The wrapper would download a Maven.
    if grep -qsx mvnw /run/reprove/stand-ins && [ -f "$root/mvnw" ]; then
        printf '#!/bin/sh\nexec mvn "$@"\n' > "$root/mvnw"
    fi
}
