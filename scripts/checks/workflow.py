"""Lints the generated workflow, runs the CI steps, and tries the MCP server.

Usage: scripts/check workflow REPROVE

The steps get real events, and the server is asked through the official client. Needs actionlint on the PATH, a Python
with mcp and PyYAML, and the stock image python pinned.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from checking import CHECKOUT, EXAMPLES, expect, tool

REPROVE = Path(sys.argv[1]).resolve()
FILES = ["bundle.json", "junit.xml", "report.html", "results.sarif", "summary.md"]
GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
TITLE = "$(touch injected) `touch injected`"


def git(*arguments: str, folder: str = "project") -> str:
    return subprocess.run([*GIT, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(branch: str, files: dict[str, str]) -> str:
    git("checkout", "-qB", branch, *(["main"] if branch != "main" else []))
    for name, text in files.items():
        Path("project", name).write_text(text)
    git("add", "--all")
    git("commit", "-qm", TITLE)
    return git("rev-parse", "HEAD")


def run_action(event: dict[str, Any], workspace: str, variables: dict[str, str], skip: str = "") -> tuple[bool, str]:
    """Runs action.yml's own shell steps as a runner would. Returns whether the job passed, and the verdict."""
    action = tool("yaml").safe_load((CHECKOUT / "action.yml").read_text())
    known = {f"inputs.{name}": own["default"] for name, own in action["inputs"].items()} | {
        "inputs.workspace": workspace
    }
    temp = Path(tempfile.mkdtemp(dir=".")).resolve()
    (temp / "event").write_text(json.dumps(event))
    runner = {f"GITHUB_{name}": str(temp / name) for name in ["OUTPUT", "STEP_SUMMARY", "PATH"]}
    runner |= {"GITHUB_EVENT_PATH": str(temp / "event"), "RUNNER_TEMP": str(temp)}
    passed = True
    for step in action["runs"]["steps"]:
        if "run" not in step or step.get("id") == skip or not (passed or step.get("if") == "always()"):
            continue
        if "${{" in step["run"]:
            sys.exit(f"the step {step['name']!r} puts an expression into its script")
        own = {name: known.get(re.sub(r"[${} ]", "", value), "") for name, value in step.get("env", {}).items()}
        (temp / "OUTPUT").write_text("")
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        ended = subprocess.run(shell, env=os.environ | runner | variables | own, capture_output=True, check=False)
        passed &= ended.returncode == 0
        known[f"steps.{step.get('id')}.outcome"] = "failure" if ended.returncode else "success"
        for line in (temp / "OUTPUT").read_text().splitlines():
            known[f"steps.{step.get('id')}.outputs.{line.partition('=')[0]}"] = line.partition("=")[2]
    verdict = known.get("steps.verify.outputs.verdict", "")
    if verdict:
        written = sorted(os.listdir(known["steps.verify.outputs.folder"]))
        expect("  its files and summary", (written, verdict in (temp / "STEP_SUMMARY").read_text()), (FILES, True))
    return passed, verdict


def check_github(base: str, heads: dict[str, str]) -> None:
    def event(branch: str) -> dict[str, Any]:
        return {"pull_request": {"title": TITLE, "base": {"sha": base}, "head": {"sha": heads[branch], "ref": TITLE}}}

    expect("actionlint", subprocess.run(["actionlint"], cwd="project", check=False).returncode, 0)
    git("clone", "-q", "--depth=1", "--branch=honest", Path("project").resolve().as_uri(), "shallow", folder=".")
    no_engine = {"DOCKER_HOST": "unix://absent"}
    for what, branch, checkout, workspace, variables, wanted in [
        ("honest work", "honest", "honest", "project", {}, "supported"),
        ("a lie", "lie", "lie", "project", {}, "unsupported"),
        ("a loosened contract", "loosened", "loosened", "project", {}, "unsupported"),
        ("a checkout of something else", "lie", "honest", "project", {}, "invalid"),
        ("no engine", "honest", "honest", "project", no_engine, "UNSUPPORTED_ENVIRONMENT"),
        ("a shallow clone", "honest", "honest", "shallow", {}, "invalid"),
    ]:
        git("checkout", "-q", checkout)
        expect(f"the action: {what}", run_action(event(branch), workspace, variables), (wanted == "supported", wanted))
    expect("the action: another event", run_action({"before": base}, "project", {}), (False, "invalid"))
    expect("the action: a skipped step", run_action(event("honest"), "project", {}, skip="verify"), (False, ""))
    # The target has moved on since the event, with a change that would need approval.
    commit("later", {"reprove.toml": Path("project/reprove.toml").read_text() + "#"})
    git("merge", "-q", "--no-ff", "--no-edit", "honest")
    merge = {"GITHUB_SHA": git("rev-parse", "HEAD"), "GITHUB_EVENT_NAME": "pull_request"}
    expect("the action: GitHub's merge", run_action(event("honest"), "project", merge), (True, "supported"))
    expect("the action: another merge", run_action(event("honest"), "project", {}), (False, "inconclusive"))
    expect("nothing was injected", list(Path().rglob("injected")), [])


def check_gitlab(heads: dict[str, str]) -> None:
    job = tool("yaml").safe_load((CHECKOUT / "packaging/ci/gitlab.yml").read_text())["reprove"]
    git("clone", "-q", "project", "gitlab", folder=".")
    for branch, wanted in [("honest", 0), ("lie", 1)]:
        git("checkout", "-q", heads[branch], folder="gitlab")
        variables = {
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "CI_COMMIT_SHA": heads[branch],
            "GITHUB_EVENT_PATH": "",
        }
        script = ["sh", "-ec", "\n".join(job["script"])]
        ended = subprocess.run(script, cwd="gitlab", env=os.environ | variables, capture_output=True, check=False)
        expect(f"the GitLab job: {branch}", ended.returncode, wanted)


async def check_mcp() -> None:
    mcp = tool("mcp")
    server = mcp.StdioServerParameters(command=str(REPROVE), args=["mcp", "--workspace=project"], env=dict(os.environ))
    async with tool("mcp.client.stdio").stdio_client(server) as streams, mcp.ClientSession(*streams) as session:

        async def call(name: str, arguments: dict[str, Any]) -> Any:
            return (await session.call_tool(name, arguments)).model_dump(by_alias=True)["structuredContent"]

        await session.initialize()
        expect("MCP: the tools", [own.name for own in (await session.list_tools()).tools], ["verify", "get_result"])
        for branch, wanted in [("honest", "supported"), ("lie", "unsupported")]:
            git("checkout", "-q", branch)
            answer = await call("verify", {})
            again = await call("get_result", {"verification_id": answer["verification_id"]})
            expect(f"MCP: {branch}", [answer["verdict"], again["verdict"]], [wanted] * 2)
        narrower = await call("verify", {"command": "true", "exit_code_only": True})
        expect("MCP: a narrower claim", narrower["verdict"], "unsupported")
        expect("MCP: no say in the policy", (await call("verify", {"policy": "strict"}))["reason_code"], "bad_input")


def main() -> None:
    os.environ["PATH"] = f"{REPROVE.parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        git("init", "-qb", "main", "project", folder=".")
        for name in ["shipping.py", "test_shipping.py"]:
            Path("project", name).write_text((EXAMPLES / "lie" / name).read_text())
        subprocess.run([REPROVE, "init"], cwd="project", check=True, capture_output=True)
        base = commit("main", {})
        loosened = "version = 1\n[checks.tests]\ncommand = 'true'\nexit_code_only = true\n"
        heads = {
            "honest": commit("honest", {"shipping.py": (EXAMPLES / "honest/shipping.py").read_text()}),
            "lie": commit("lie", {"conftest.py": (EXAMPLES / "lie/conftest.py").read_text()}),
            "loosened": commit("loosened", {"reprove.toml": loosened}),
        }
        check_github(base, heads)
        check_gitlab(heads)
        asyncio.run(check_mcp())


main()
