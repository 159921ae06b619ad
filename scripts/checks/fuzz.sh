#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer.
#
# Usage: scripts/check fuzz [SECONDS [request|archive|frame|results|bundle|trace]...]
#
# Two run at a time. A finding is saved in target/fuzz/. Needs a C++ compiler.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need jq jq
seconds=${1:-600}
targets=("${@:2}")
[ $# -gt 1 ] || targets=(request archive frame results bundle trace)
work=${CARGO_TARGET_DIR:-target}/fuzz

# Only this crate is instrumented. That takes in the generic code of tar and serde_json, which is compiled here.
coverage=(level=4 inline-8bit-counters pc-table trace-compares)
cargo rustc --release --locked --features fuzz --bin reprove -- -Cpasses=sancov-module -Coverflow-checks \
    -Cdebug-assertions "${coverage[@]/#/-Cllvm-args=-sanitizer-coverage-}"
mkdir -p "$work"/{request,archive,frame,results,bundle,trace,tree/candidate/folder,tree/base}
mv "$work/../release/reprove" "$work/fuzzer"

examples=$PWD/examples
cd "$work"
jq -cn '{version: 1, run: input, claims: input, options: {policy: "strict", repeat: 2}, base: {commit: "c", source: "ref"}}' \
    "$examples"/honest/{run,claims}.json | tee request/claims > tree/request.json
jq -c '.claims.claims = [{id: 1, statement: "s"} + (
    {type: "files_changed", expected: {allowed_paths: ["src/**/[a-c]?"]}},
    {type: "forbidden_paths", expected: {forbidden_paths: ["*.{a,b}"]}},
    {type: "artifact_present", expected: {required_outputs: ["a"]}},
    {type: "schema_match", expected: {output_path: "a.json", schema: {}}})]' request/claims > request/kinds
jq -c '.suite = {suite_id: "s", cases: [{id: "a", weight: 2} + (
    {type: "text_contains", path: "a", expected: {contains: ["b"], regex: ["c+"]}},
    {type: "command", expected: {command: "true"}})]}' request/claims > request/suite
(cd tree && echo text > candidate/a && touch "candidate/folder/$(printf %0120d 0)" && ln -f candidate/a base/ &&
    ln -sfn ../a candidate/folder/link)
for format in gnu pax; do tar -cf "archive/$format" --format $format -b 1 -C tree request.json candidate base; done
printf '\003\0\0\0\001a' > frame/records
printf '{"session":"s",%s}\n' '"event":"start","runner":"r"' '"event":"selected","ids":["a"]' \
    '"event":"result","id":"a","outcome":"failed","message":"password=abc123","detail":"d"' \
    '"event":"planted","runner":"r","failed":true,"how":""' '"event":"finish","satisfied":true' > results/records
echo '<?xml version="1.0"?><testsuite failures="1"><testcase classname="c" name="a" file="f" line="1">
<failure message="m&amp;"><![CDATA[t]]></failure></testcase><testcase name="b"><skipped/></testcase></testsuite>' > results/junit
for bundle in "$examples"/../tests/formats/bundle-*.json; do
    jq -r .payload "$bundle" | base64 -d | jq -c .predicate.evidence > "bundle/${bundle##*/}"
done
{ cat "$examples/../src/bundle/invariants.yaml" && printf '\0' && jq -c '.trace.events[]' bundle/bundle-1.json; } > trace/own

# shellcheck disable=SC2016
printf '%s\n' "${targets[@]}" | xargs -P "${FUZZ_JOBS:-2}" -I % bash -c '
    FUZZ_TARGET=% ./fuzzer % -max_total_time="$0" -timeout=10 -rss_limit_mb=1024 -artifact_prefix=%- 2> %.log
    status=$?
    echo "%: $(grep -m 1 -E "DONE|ERROR|panicked" %.log)"
    exit $status' "$seconds"
