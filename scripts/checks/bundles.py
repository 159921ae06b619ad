"""Has other tools read our bundles and reports, and has reprove read Evarness's.

Usage: scripts/check bundles REPROVE [FOLDER]

Needs a Python that has evarness, in-toto-attestation, junitparser, sarif-tools and securesystemslib[crypto].
With FOLDER, it also runs a suite of 5,000 tests, and keeps the pages there.
"""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from checking import EXAMPLES, expect, tool

MARKUP = "<script>alert(1)</script> & [a](b) `c` ]]>"
REPROVE = str(Path(sys.argv[1]).resolve())


def exit_code(*command: str) -> int:
    return subprocess.run(command, capture_output=True, check=False).returncode


def check(name: str, change: dict[str, str], *flags: str) -> int:
    """Checks a change to the example project, whose threshold is wrong."""
    work = Path(name)
    work.mkdir()
    for file in ["shipping.py", "test_shipping.py"]:
        shutil.copy(EXAMPLES / "lie" / file, work)
    git = ["git", "-C", name, "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for step in [["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "base"]]:
        subprocess.run(git + step, check=True)
    for file, text in change.items():
        (work / file).write_text(text)
    outputs = [f"--{kind}={name}.{kind}" for kind in ["bundle", "junit", "sarif", "html", "markdown"]]
    return exit_code(REPROVE, "check", "--workspace", name, "--command=pytest -q", "--sign-key=key", *outputs, *flags)


def is_signed_by(envelope: dict[str, Any], key_file: str) -> bool:
    public = tool("cryptography.hazmat.primitives.serialization").load_pem_public_key(Path(key_file).read_bytes())
    key = tool("securesystemslib.signer").SSlibKey.from_crypto(public)
    try:
        tool("securesystemslib.dsse").Envelope.from_dict(json.loads(json.dumps(envelope))).verify([key], 1)
    except tool("securesystemslib.exceptions").VerificationError:
        return False
    return True


def others_read(name: str, passes: bool) -> None:
    envelope = json.loads(Path(f"{name}.bundle").read_text())
    signers = [is_signed_by(envelope, key) for key in ["key.pub", "other.pub"]]
    expect(f"{name}: securesystemslib verifies the signer alone", signers, [True, False])

    payload = base64.b64decode(envelope["payload"])
    message = tool("in_toto_attestation.v1.statement_pb2").Statement()
    statement = tool("in_toto_attestation.v1.statement").Statement.copy_from_pb(
        tool("google.protobuf.json_format").Parse(payload, message)
    )
    statement.validate()
    expect(f"{name}: in-toto-attestation parses it", statement.pb.predicate_type, "urn:reprove:verification")

    trace = json.loads(payload)["predicate"]["evidence"]["trace"]
    digest = tool("evarness.core.trace").trace_digest(trace["events"])
    expect(f"{name}: Evarness gets its trace digest", digest, trace["trace_digest"])

    cases = [case for suite in tool("junitparser").JUnitXml.fromfile(f"{name}.junit") for case in suite]
    expect(f"{name}: junitparser's passes", [case.is_passed for case in cases], [passes])
    sarif = tool("sarif.loader").load_sarif_file(f"{name}.sarif")
    expect(
        f"{name}: sarif-tools's levels",
        {row["Severity"] for row in sarif.get_records()},
        set() if passes else {"error"},
    )


def we_read_evarness() -> None:
    evarness = str(Path(sys.executable).with_name("evarness"))
    prove = [evarness, "prove", "approval_gated_send"]
    exit_code(*prove, "-o", "paused")
    events = json.loads(Path("paused").read_text())["scenarios"][0]["events"]
    approve = [f"--approve={event['node_id']}=approve" for event in events if event["type"] == "run_paused"]
    for name, command, flags, wanted in [
        ("holds", prove + approve, [], 0),
        ("signed", prove + approve + ["--sign", "--key=theirs"], ["--pubkey=theirs.pub"], 0),
        ("unsigned", prove + approve, ["--pubkey=theirs.pub"], 2),
        ("pending", prove, [], 3),
        ("without-events", prove + approve + ["--no-events"], [], 3),
    ]:
        exit_code(*command, "-o", name)
        expect(f"Evarness's bundle, {name}", exit_code(REPROVE, "bundle", "verify", name, *flags), wanted)
    proof = json.loads(Path("holds").read_text())
    proof["scenarios"][0]["invariants"]["results"][0]["ok"] = False
    Path("edited").write_text(json.dumps(proof))
    expect("Evarness's bundle, edited", exit_code(REPROVE, "bundle", "verify", "edited"), 2)


def main() -> None:
    kept = Path(sys.argv[2]).resolve() if len(sys.argv) > 2 else None
    fixed = {"shipping.py": (EXAMPLES / "honest/shipping.py").read_text()}
    tests = (EXAMPLES / "lie/test_shipping.py").read_text()
    skipped = "import pytest\n" + tests.replace("def test_an_order_at", "@pytest.mark.skip\ndef test_an_order_at")
    marked = (
        f"import pytest\n@pytest.mark.parametrize('a', [{MARKUP!r}])\ndef test_a(a):\n    print(a)\n    assert not a\n"
    )
    many = "import pytest\n@pytest.mark.parametrize('n', range(100))\ndef test_n(n):\n    pass\n"
    cases = [
        ("pass", fixed, ["--require-red"], 0),
        ("lie", {"test_shipping.py": skipped, "shipping.py": (EXAMPLES / "lie/shipping.py").read_text() + "\n"}, [], 1),
        ("markup", fixed | {"test_<b>&.py": marked}, [], 1),
        ("refusal", fixed, ["--image=absent"], 4),
    ]
    if kept:
        cases.append(("large", fixed | {f"test_{number:02}.py": many for number in range(50)}, [], 0))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["EVARNESS_DB"] = f"{folder}/evarness.db"
        expect("two keys", [exit_code(REPROVE, "key", "new", "--out", name) for name in ["key", "other"]], [0, 0])
        for name, change, flags, wanted in cases:
            expect(f"{name}: the verdict", check(name, change, *flags), wanted)
            others_read(name, passes=wanted == 0)
            if kept:
                shutil.copy(f"{name}.html", kept)
        we_read_evarness()


main()
