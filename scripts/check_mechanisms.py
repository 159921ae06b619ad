"""Switches each of the judge's mechanisms off in turn, in a copy of the source, and sees its test fail.

Usage: check_mechanisms.py [WORD]    Only the mechanisms whose names contain WORD.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRIAL = "src/judge/trial/"

# The mechanism, its file, the text that makes it work, what to put there instead, and the system test.
MECHANISMS = [
    (
        "per-test results",
        TRIAL + "failures.rs",
        'failed_tests(trial, &failures, candidate, base, "test")?;',
        "",
        "a_failure_counts_whatever",
    ),
    ("planted tests", TRIAL + "failures.rs", "planted_passes(candidate)?;", "", "a_run_that_cannot_fail"),
    ("assertion styles", "adapters/python/reprove_styles.py", "in sorted(styles)", "in ()", "planted_tests_use"),
    (
        "cargo's test list",
        "adapters/shim/libtest.rs",
        "ids.values().try_for_each(|id| session.selected(id))?;",
        "",
        "a_test_binary_is_held",
    ),
    ("hidden failures", TRIAL + "mod.rs", "sides.hidden_failures()?;", "", "a_hidden_failure_is_named"),
    (
        "lost tests",
        TRIAL + "lost.rs",
        "in self.not_passed_in(&self.candidate.tests, Alike::BodyOrName)",
        "in Vec::<&String>::new()",
        "a_passing_test_that_is_lost",
    ),
    (
        "guarded run",
        TRIAL + "mod.rs",
        "Role::Guarded => comparison.guarded",
        "Role::Guarded => Likeness::Candidate",
        "a_weakened_test",
    ),
    (
        "test modules",
        "src/syntax/inline.rs",
        "self.fingerprint != other.fingerprint",
        "false",
        "a_rust_test_module_is_restored",
    ),
    ("doctests", "src/syntax/inline.rs", "own.examples != doc.examples", "false", "a_doctest_is_restored"),
    (
        "manifest sections",
        "src/study/split.rs",
        "Part::Manifest(manifest)\n",
        "Part::Subject\n",
        "a_manifest_is_restored",
    ),
    ("scripts", "src/study/split.rs", "self.route.instrument.contains(path)", "false", "a_script_that_the_command"),
    ("shadows", "src/study/split.rs", "self.stand_ins.contains(path)", "false", "a_module_that_shadows"),
    (
        "policy's split",
        "src/study/split.rs",
        "rules.subject.iter()",
        "rules.subject.iter().take(0)",
        "the_policy_can_move",
    ),
    ("twins", TRIAL + "lost.rs", "taken.insert(twin)", "taken.insert(twin) && false", "its_own_twin"),
    (
        "survey",
        "src/daemon/runs.rs",
        "survey: !matches!(role, Role::Candidate | Role::Mutant)",
        "survey: false",
        "a_selection_may_name",
    ),
    ("red", TRIAL + "red.rs", "if !trial.case.terms.require_red", "if true", "refuted_by_red"),
    ("tripwires", TRIAL + "mod.rs", ".chain(tripwires)", "", "a_tripwire_names"),
    (
        "base's tripwires",
        "src/study/reading.rs",
        ".and_then(Vec::pop).is_none()",
        ".is_none() || true",
        "a_tripwire_that_the_base_had",
    ),
    ("base cache", "src/daemon/runs.rs", "terms.repeat == 1", "false", "with_the_base_cached"),
    ("repeats", "src/runners/results.rs", "if is_agreed", "if true", "a_flaky_test"),
    ("mutation share", TRIAL + "mutation.rs", "mutation.min_noticed", "mutation.min_noticed * 0.0", "mutants_show"),
    ("held-out selection", "src/daemon/runs.rs", "            only,\n", "only: None,\n", "held_out_tests_are_selected"),
    (
        "held-out secrecy",
        "src/daemon/verification.rs",
        "run.wanted.role != Role::Hidden ||",
        "true ||",
        "answers_pass_or_fail",
    ),
    ("held-out budget", "src/daemon/held_out.rs", "fs::File::create_new", "fs::File::create", "has_a_budget"),
    (
        "approval's binding",
        "src/judge/approval.rs",
        "json!([binding, command,",
        "json!([command,",
        "an_approval_is_evidence",
    ),
    ("fresh JUnit", "src/sandbox/session.rs", "tree.put(path, None)", "drop(path)", "junit_xml_is_weaker"),
]


def result_of(test: str, copy: Path) -> str:
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target" / "mechanisms-build")}
    done = subprocess.run(
        ["cargo", "test", "--locked", "--test=system", test], cwd=copy, env=environment, capture_output=True, text=True
    )
    # A failing test prints what its sandbox ran, which may have a summary of its own.
    summary = done.stdout.rpartition("test result: ")[2]
    endings = ("ok. 1 passed", "FAILED. 0 passed; 1 failed")
    return next((ending for ending in endings if summary.startswith(ending)), done.stderr[-2000:])


def main(word: str) -> int:
    copy = ROOT / "target" / "mechanisms"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(ROOT, copy, ignore=lambda folder, _: ["target", ".git"] if Path(folder) == ROOT else [])
    chosen = [each for each in MECHANISMS if word in each[0]]
    problems = [
        f"{name}: with it on, {result}"
        for name, *_, test in chosen
        if not (result := result_of(test, copy)).startswith("ok")
    ]
    for name, file, on, off, test in chosen:
        text = (copy / file).read_text()
        (copy / file).write_text(text.replace(on, off))
        result = result_of(test, copy) if text.count(on) == 1 else f"{on!r} is not in {file} exactly once"
        (copy / file).write_text(text)
        print(f"{name}: {result}", flush=True)
        problems += [] if result.startswith("FAILED") else [f"{name}: with it off, {result}"]
    print(*problems, f"{len(chosen)} mechanisms, {len(problems)} problems", sep="\n")
    return 1 if problems or not chosen else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if len(sys.argv) > 1 else ""))
