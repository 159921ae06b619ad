#!/usr/bin/env bash
# Verifies more-itertools through a daemon, as published and with a bug.
#
# Usage: scripts/check real-project REPROVE
#
# Then it runs the check api-example against the same daemon.
reprove=$(realpath "$1")
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need jq jq
checkout=$PWD
make_scratch
cd "$scratch"

python3 -m pip download --quiet --no-deps --no-binary more-itertools more-itertools==10.8.0
tar -xf more_itertools-*.tar.gz
cd more_itertools-*/
git init -qb main && git add -A && git -c user.name=check -c user.email=check@example.invalid commit -qm sdist

export REPROVE_STATE_DIR=$scratch/state XDG_CONFIG_HOME=$scratch REPROVE_SOCKET=$scratch/reprove.sock
"$reprove" serve 2> ../daemon.log &
until [ -S "$REPROVE_SOCKET" ]; do kill -0 $! && sleep 0.1; done
image=$("$reprove" image build python --json | jq -r .image.id)

bare=$(tar -c . | docker run --rm -i --network none -w /bare "$image" sh -c 'tar -x && python -m pytest -q' | tail -n 1)
exits 0 "$reprove" check --command 'python -m pytest -q' --json > ../whole.json
passed=$(jq -e 'select(.mode == "daemon") | .verification.results[0].runs[0].tests.counts.passed' ../whole.json)
echo "bare pytest: $bare; reprove: $(jq -r .reason ../whole.json)"
[[ $bare == "$passed passed"* ]] || fail "the counts differ"

sed -i 's/return list(islice(iterable, n))/return list(islice(iterable, n))[1:]/' more_itertools/recipes.py
exits 1 "$reprove" check --command 'python -m pytest -q -k Take' > ../broken.txt
head -n 2 ../broken.txt
grep -q 'failed tests/test_recipes.py::TakeTests::test_simple_take' ../broken.txt || fail "the failing test is not named"
"$checkout/scripts/check" api-example
