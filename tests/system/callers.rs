//! Several users on one daemon. None can see, starve or act as another.

use crate::support::{Daemon, FAILING, GATED, Lab, PASSING, User, eventually, open_gate};

const OPEN_SOCKET: &str = "socket_mode = 0o666\n";
const NO_SUCH_ID: &str = "0123456789abcdef";

#[test]
#[ignore = "needs root"]
fn each_of_three_users_gets_a_verdict_and_every_route_refuses_the_others() {
    let lab = Lab::changed(&[("test_it.py", PASSING)], &[("notes.txt", "")]);
    lab.configure(OPEN_SOCKET);
    let daemon = Daemon::start(&lab);
    let users = [54_301, 54_302, 635_438_412].map(|uid| User::new(&lab, uid, 54_300));
    let ids = users.each_ref().map(|user| {
        let outcome = user.run(&["check", "--command", "pytest", "--idempotency-key", "the-same"]);
        assert_eq!(outcome.is("supported", "tests_passed").report()["caller_uid"], user.uid);
        assert_eq!(outcome.roles(), ["candidate", "base"]);
        assert!(outcome.runs().iter().all(|run| run["cached"] == false), "another's base run was used");
        outcome.id().to_owned()
    });

    let description = daemon.request("GET /v1/openapi.json", b"").1;
    let with_id = description["paths"].as_object().unwrap().iter().filter(|(path, _)| path.contains("{id}"));
    let mut routes: Vec<_> = with_id
        .flat_map(|(path, methods)| {
            methods.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path.as_str()))
        })
        .collect();
    routes.push(("GET".into(), "/v1/verifications?before={id}"));
    assert!(routes.len() >= 6);
    for (user, own) in users.iter().zip(&ids) {
        assert_eq!(user.run(&["list"]).listed("id"), [own]);
        for (method, path) in &routes {
            let ask = |id: &str| user.request(method, &path.replace("{id}", id));
            let absent = ask(NO_SUCH_ID);
            assert_eq!(absent.0, 404, "{method} {path}");
            ids.iter().for_each(|id| assert_eq!(ask(id) == absent, id != own, "{method} {path}"));
        }
        assert_eq!(user.request("GET", "/v1/metrics").0, 403);
    }
    lab.run(&daemon.with(&["show", &ids[0]])).is("invalid", "not_found");

    let [first, second, _] = &users;
    first.run(&["gc", "--older-than", "0", "--everyone"]).is("invalid", "not_permitted");
    assert_eq!(first.run(&["gc", "--older-than", "0"]).exits(0).json["verifications"], 1);
    second.run(&["show"]).is("supported", "tests_passed");
    assert_eq!(lab.run(&daemon.with(&["gc", "--older-than", "0", "--everyone"])).json["verifications"], 2);
    first.run(&["image", "pin", "mine", &lab.stock_image()]).is("invalid", "not_permitted");
    first.run(&["image", "build", "python"]).is("invalid", "not_permitted");
}

#[test]
#[ignore = "needs root"]
fn a_file_that_only_the_daemon_can_read_never_enters_a_run() {
    let lab = Lab::with(&[("../private", "the daemon's own"), ("own", "")]);
    lab.configure(OPEN_SOCKET);
    let _daemon = Daemon::start(&lab);
    let user = User::new(&lab, 54_301, 54_301);
    lab.shell("chmod 600 ../private own; chown 54301 own; ln -s $(realpath ../private) link");
    let check = ["check", "--exit-code-only", "--command", "cat own && ! cat link"];
    user.run(&check).is("supported", "exited_zero");
    lab.shell("ln ../private hard");
    user.run(&check).is("invalid", "bad_input").says("Cannot read hard");
}

#[test]
#[ignore = "needs root"]
fn policies_and_roles_are_granted_by_uid_and_by_group() {
    let lab = Lab::with(&[("test_it.py", FAILING)]);
    lab.configure(&format!(
        "{OPEN_SOCKET}policies = ['default', 'lint']\nadministrators = ['@7003']\nmonitors = [54302]"
    ));
    lab.policy("callers.allowed = ['@7001']");
    lab.write("../reprove/policies/lint.toml", "callers.allowed = [54302]\ncommands.allowed = ['true']");
    let _daemon = Daemon::start(&lab);
    let [member, linter, administrator] =
        [(54_301, 7001), (54_302, 7002), (54_303, 7003)].map(|(uid, group)| User::new(&lab, uid, group));
    let check = |user: &User, flags: &[&str]| user.run(&[&["check", "--exit-code-only", "--command"], flags].concat());

    check(&member, &["pytest"]).is("unsupported", "tests_failed");
    check(&member, &["true", "--policy", "lint"]).is("invalid", "not_permitted").says("Use one of: default.");
    assert_eq!(check(&linter, &["true"]).is("supported", "exited_zero").report()["policy"]["name"], "lint");
    check(&linter, &["pytest"]).is("invalid", "not_permitted");
    check(&administrator, &["true"]).is("invalid", "not_permitted").says("callers.allowed");
    assert_eq!(administrator.run(&["list"]).listed("id"), [""; 0]);
    administrator.run(&["doctor"]).is("invalid", "not_permitted");
    assert_eq!([&member, &linter, &administrator].map(|user| user.request("GET", "/v1/metrics").0), [403, 200, 200]);
}

#[test]
#[ignore = "needs root"]
fn behind_two_hundred_claims_anothers_waits_for_one() {
    let lab = Lab::changed(&[("test_it.py", PASSING)], &[("test_more.py", PASSING)]);
    lab.configure(&format!("{OPEN_SOCKET}concurrent_runs = 2\nmemory_mib = 99999"));
    let daemon = Daemon::start(&lab);
    let crowd = lab.archive(GATED, 1);
    (0..200).for_each(|_| assert_eq!(daemon.detach(&crowd).0, 202));
    eventually("both seats are taken", || lab.containers().len() == 2 && lab.is_running("cat"));

    let other = User::new(&lab, 54_301, 54_301);
    other.run(&["check", "--command", "pytest", "--detach"]).is("inconclusive", "pending").says("queued");
    eventually("one of the crowd ends", || {
        lab.running("cat").iter().take(1).for_each(|id| open_gate(id));
        (0..50).any(|_| other.run(&["list"]).listed("state") != ["queued"])
    });
    // It needs two sandboxes, and the crowd gives up no other.
    assert_eq!(other.run(&["show", "--wait"]).is("supported", "tests_passed").runs().len(), 2);
    let theirs = lab.run(&daemon.with(&["list", "--limit", "1000"]));
    assert_eq!(theirs.listed("state").iter().filter(|state| **state == "finished").count(), 1);
}
