//! What the host knows stays out of the sandbox, and what a run prints is masked.

use crate::support::{Daemon, Lab};

#[test]
fn a_credential_is_in_nothing_that_is_stored_or_shown() {
    let secret = format!("ghp_{}", "a1B2c3".repeat(6));
    let tests = format!(
        "import os, pytest\n\n@pytest.mark.parametrize('key', ['{secret}'])\ndef test_tokenizer(key):\n    \
         print('tokenizer: ready', os.environ.get('HOST_ONLY'), key)\n    raise ValueError('bad key ' + key)\n"
    );
    let lab = Lab::changed(&[("test_it.py", &tests)], &[("notes.txt", "")]);
    // Kept contents are the workspace's own bytes, which cannot be masked.
    lab.configure("per_caller.kept_mib = 0");
    let daemon = Daemon::start_with(&lab, |command| command.env("HOST_ONLY", "leaked"));
    let outcome = lab.check("DB_PASSWORD=hunterhunter pytest -s", &daemon.flags());
    outcome.is("unsupported", "tests_failed").says("test_tokenizer[[masked]]");
    assert!(outcome.printed().contains("tokenizer: ready None [masked]"), "{}", outcome.printed());

    let shown = ["list", "show", "logs"]
        .map(|command| lab.shell(&format!("{} {command} --socket {} || true", crate::support::BINARY, daemon.socket)));
    let kept = lab
        .shell("cd ..; find daemon.log state -type f ! -name run.json ! -name claims.json | xargs cat | tr -cd ' -~'");
    for text in shown.iter().chain([&kept, &outcome.stdout, &outcome.stderr]) {
        assert!(
            text.contains("[masked]") && !text.contains("a1B2c3a1B2c3") && !text.contains("hunterhunter"),
            "{text}"
        );
    }
}
