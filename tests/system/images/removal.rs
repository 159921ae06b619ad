//! Which images stay on the engine, and which go.

use std::process::Command;

use super::Image;
use crate::support::{Daemon, GATED, Lab, Outcome, docker, eventually, release};

const NODE: [&str; 3] = ["--exit-code-only", "--image", "node"];

fn exists(image: &str) -> bool {
    Command::new("docker").args(["image", "inspect", image]).output().unwrap().status.success()
}

fn tags_of(image: &str) -> Vec<String> {
    serde_json::from_str(&docker(&["image", "inspect", "--format", "{{json .RepoTags}}", image])).unwrap()
}

fn own_image(lab: &Lab) -> Image {
    Image::with(lab, &format!("ENV GOPATH=/{:x}", fastrand::u64(..)))
}

/// The runtime layers that the lab has on record for this image.
fn layers_on(lab: &Lab, image: &str) -> Vec<String> {
    let layers =
        |id: &str| docker(&["image", "inspect", "--format", "{{.Config.Env}} {{join .RootFS.Layers \" \"}}", id]);
    let recorded = lab.shell("for record in ../state/layers/*; do cat $record; echo; done");
    let below = layers(image);
    let is_on_top = |id: &&str| exists(id) && layers(id).rsplit_once(' ').is_some_and(|(rest, _)| rest == below);
    recorded.lines().filter(is_on_top).map(Into::into).collect()
}

fn project() -> Lab {
    Lab::changed(&[("package.json", r#"{"name": "a"}"#)], &[])
}

#[track_caller]
fn build(lab: &Lab, flags: &[&str]) -> String {
    lab.run(&[&["env", "build"], flags].concat()).exits(0).json["image"]["id"].as_str().unwrap().into()
}

#[track_caller]
fn collect_all(lab: &Lab) -> Outcome {
    let outcome = lab.run(&["gc", "--older-than", "0"]);
    assert!(outcome.exits(0).json["images_problem"].is_null(), "{}", outcome.stdout);
    outcome
}

#[track_caller]
fn ran_in(outcome: &Outcome) -> &str {
    outcome.is("supported", "exited_zero").report()["image"]["id"].as_str().unwrap()
}

#[test]
fn a_pin_outlasts_the_tag_that_it_came_from_even_if_it_had_none_of_its_own() {
    let (lab, upgraded) = (Lab::new(), Lab::new());
    let image = own_image(&lab);
    let id = image.id();
    lab.run(&["image", "pin", "mine", &image.0]).exits(0);
    let layer = layers_on(&lab, &id).remove(0);
    upgraded.write("../state/pins/mine.json", lab.read("state/pins/mine.json"));
    upgraded.run(&["image", "list"]).exits(0);

    // The classic image store keeps an image for its children's sake, and containerd's does not.
    docker(&["rmi", "--force", "--no-prune", &layer]);
    drop(image);
    drop(lab);
    assert_eq!(ran_in(&upgraded.check("true", &["--exit-code-only", "--image", "mine"])), id);
}

#[test]
fn a_replaced_pin_is_released_with_its_layer_and_its_image_is_not_deleted() {
    let lab = Lab::new();
    let [first, second] = [(); 2].map(|()| own_image(&lab));
    let id = first.id();
    lab.run(&["image", "pin", "mine", &first.0]).exits(0);
    let layer = layers_on(&lab, &id).remove(0);
    drop(first);
    assert_eq!(tags_of(&id).len(), 1);

    lab.run(&["image", "pin", "mine", &second.0]).exits(0);
    let left = Image(id);
    assert!(!exists(&layer) && tags_of(&left.0).is_empty());
    assert_eq!(tags_of(&second.0).len(), 2);
}

#[test]
fn state_folders_share_a_layer_but_never_one_that_only_has_the_right_tag_and_labels() {
    let [first, second, third] = [(); 3].map(|()| Lab::new());
    let image = own_image(&first);
    let pin = |lab: &Lab| {
        lab.run(&["image", "pin", "mine", &image.0]).exits(0);
        layers_on(lab, &image.0).remove(0)
    };
    let layer = pin(&first);
    assert_eq!(pin(&second), layer);
    first.run(&["image", "pin", "mine", &first.stock_image()]).exits(0);
    let [tag] = tags_of(&layer).try_into().unwrap();

    // The real layer's files and settings, and one file more.
    let container = docker(&["create", "--network", "none", "--entrypoint", "/reprove/supervisor", &image.0]);
    let real = docker(&["create", "--network", "none", &layer]);
    third.shell(&format!(
        "docker cp {real}:/reprove - | docker cp - {container}:/; touch extra; docker cp extra {container}:/
        docker rm {real}; docker rmi {tag}
        docker commit --change 'LABEL reprove.instance=\"\" reprove.uid=\"\"' {container} {tag}; docker rm {container}"
    ));
    let lookalike = Image(tag);
    assert_ne!(pin(&third), lookalike.id());
    third.check("test ! -e /extra", &["--exit-code-only", "--image", "mine"]).is("supported", "exited_zero");
}

#[test]
fn a_project_image_goes_when_it_is_replaced_or_has_not_been_used_for_the_retention_period() {
    let lab = project();
    let replaced = build(&lab, &[]);
    let image = build(&lab, &["--rebuild"]);
    let layer = layers_on(&lab, &image).remove(0);
    assert!(!exists(&replaced));

    let age = || lab.shell("touch -d '40 days ago' ../state/environments/*/*");
    age();
    assert_eq!(ran_in(&lab.check("true", &NODE)), image);
    assert_eq!(lab.run(&["gc"]).exits(0).json["images"], 0);
    age();
    let _daemon = Daemon::start(&lab);
    eventually("retention removes it", || !exists(&image));
    assert!(!exists(&layer) && lab.run(&["image", "list"]).json["images"][1]["present"] == true);
}

#[test]
fn a_project_image_stays_while_another_state_folder_uses_it() {
    let (lab, copy) = (project(), project());
    let image = build(&lab, &[]);
    copy.shell(&format!("cp -a {0}/environments {0}/layers ../state", lab.path("state").display()));
    assert_eq!(ran_in(&copy.check("true", &NODE)), image);

    assert_eq!(collect_all(&lab).json["images"], 0);
    assert_eq!(ran_in(&copy.check("true", &NODE)), image);
    assert_eq!(collect_all(&copy).json["images"], 2);
    assert!(!exists(&image));
}

#[test]
fn a_project_image_stays_for_a_queued_request_a_running_one_and_a_waiting_sandbox() {
    let lab = project();
    lab.configure("concurrent_runs = 1");
    let image = build(&lab, &[]);
    let daemon = Daemon::start(&lab);
    let submit = |name| lab.check(GATED, &daemon.with(&["--exit-code-only", "--detach", "--image", name]));
    let (ahead, queued) = (submit("python"), submit("node"));
    eventually("the first command starts", || lab.is_running("cat"));
    collect_all(&lab);

    lab.run(&daemon.with(&["cancel", ahead.id()])).exits(0);
    eventually("the second command starts", || lab.is_running("cat"));
    collect_all(&lab);
    release(&lab);
    assert_eq!(ran_in(&lab.run(&daemon.with(&["show", "--wait", queued.id()]))), image);

    eventually("a sandbox waits", || daemon.settled() > 0);
    collect_all(&lab);
    assert_eq!(lab.count_files("state/environments/shared"), 1);
    drop(daemon);
    eventually("the sandbox goes", || lab.containers().is_empty());
    collect_all(&lab);
    assert!(!exists(&image));
}

#[test]
fn a_project_image_that_a_container_holds_back_goes_with_a_later_gc() {
    let lab = project();
    let image = build(&lab, &[]);
    let container = docker(&["create", "--network", "none", &layers_on(&lab, &image)[0]]);
    let first = collect_all(&lab);
    docker(&["rm", &container]);
    assert_eq!([&first.json["images"], &collect_all(&lab).json["images"]], [0, 2]);
    assert!(!exists(&image));
}

#[test]
fn a_project_image_that_the_first_release_tagged_is_taken_over_with_a_new_lease() {
    let lab = project();
    let built = lab.run(&["env", "build"]).exits(0).json["image"].clone();
    let (image, environment) = (built["id"].as_str().unwrap(), &built["environment"]);
    let layer = layers_on(&lab, image).remove(0);
    let key = lab.shell(&format!("basename $(grep -l {layer} ../state/layers/*)"));
    let digest = environment["digest"].as_str().unwrap();
    let today = [tags_of(image).remove(0), tags_of(&layer).remove(0)];
    docker(&["tag", image, &format!("reprove-env:{}-{digest:.16}-node", environment["builder_uid"])]);
    docker(&["tag", &layer, &format!("reprove-runtime:{key:.16}")]);
    docker(&["rmi", &today[0], &today[1]]);
    lab.shell("touch -d '40 days ago' ../state/environments/*/*");

    assert_eq!(lab.run(&["gc"]).exits(0).json["images"], 0);
    assert_eq!(collect_all(&lab).json["images"], 2);
    assert!(!exists(image));
}

#[test]
fn a_deleted_state_folders_tags_lapse_but_its_pinned_image_stays() {
    let lab = Lab::new();
    let [abandoned, current, pinned] = [(); 3].map(|()| own_image(&lab));
    let ids = [&abandoned, &current, &pinned].map(Image::id);
    let tag = |image: Image, repository: &str, date: &str| {
        let tag = Image(format!("{repository}:{:x}-1.{}.{date}", fastrand::u64(..), &image.id()[7..23]));
        docker(&["tag", &image.0, &tag.0]);
        tag
    };
    let _tags = [
        tag(abandoned, "reprove-env", "20200101"),
        tag(current, "reprove-env", "29990101"),
        tag(pinned, "reprove-stock", "20200101"),
    ];
    collect_all(&lab);
    let idle = Image(format!("reprove-pin:idle-{}", &ids[2][7..23]));
    assert_eq!(ids.each_ref().map(|id| exists(id)), [false, true, true]);
    assert_eq!(tags_of(&ids[2]), [idle.0.as_str()]);
}

#[test]
fn a_pin_that_cannot_be_read_stops_the_clean_up_and_is_named() {
    let lab = Lab::new();
    let image = own_image(&lab);
    lab.run(&["image", "pin", "mine", &image.0]).exits(0);
    lab.write("../state/pins/mine.json", "{");
    let outcome = lab.run(&["gc"]);
    assert!(outcome.exits(0).json["images_problem"].as_str().unwrap().contains("mine.json"));
    assert_eq!(tags_of(&image.0).len(), 2);
}
