//! The projects in a repository, with what their tests are likely to need. `init` writes its checks from these.

use std::sync::LazyLock;

use regex::Regex;

use super::{Ecosystem, Needs, conventions, needs::Project};
use crate::{
    model::{
        contract::ServiceKind,
        tree::{RelPath, Tree},
    },
    snapshot::RequestBlobs,
    text::pattern,
};

const MAX_DEPTH: usize = 2;
const MAX_PROJECTS: usize = 20;
/// What is in these is not the repository's own product.
const APART: &str = "test tests testdata fixtures e2e example examples demo demos sample samples doc docs website site \
                     bench benches benchmark benchmarks fuzz vendor third_party node_modules tools scripts templates";
const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];
const TEST_SCRIPTS: [&str; 3] = ["scripts/test.sh", "scripts/test", "test.sh"];
static ASSIGNMENTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([A-Z][A-Z0-9_]*=[\w./:-]* )+"));
/// Each server, its word in a Compose file, and the starts of the names of its client packages.
const SERVERS: [(ServiceKind, &str, &[&str]); 2] = [
    (
        ServiceKind::Postgres,
        "postgres",
        &["psycopg", "asyncpg", "pg", "postgres", "tokio-postgres", "github.com/jackc/pgx"],
    ),
    (ServiceKind::Redis, "redis", &["redis", "ioredis", "github.com/redis/"]),
];

/// One folder that has tests of its own.
pub struct Found {
    pub ecosystem: &'static dyn Ecosystem,
    pub folder: RelPath,
    pub command: String,
    pub services: Vec<ServiceKind>,
    pub setup: Vec<String>,
}

/// Whether `projects` could read this file.
pub fn is_read(path: &str) -> bool {
    super::needs::is_a_manifest(path) || COMPOSE_FILES.iter().chain(&TEST_SCRIPTS).any(|name| path.ends_with(name))
}

/// The outermost projects of each ecosystem, and a sentence for each thing that reprove cannot handle.
pub fn projects(tree: &Tree, blobs: &RequestBlobs) -> (Vec<Found>, Vec<String>) {
    let (mut found, mut obstacles) = (Vec::<Found>::new(), Vec::new());
    for ecosystem in super::all() {
        for folder in folders_with_a_manifest(ecosystem, tree) {
            let covers =
                |outer: &Found| outer.ecosystem.name() == ecosystem.name() && folder.below(&outer.folder).is_some();
            let project = Project { tree, blobs, root: folder.clone() };
            if found.len() == MAX_PROJECTS || found.iter().any(covers) || !ecosystem.has_tests(&project) {
                continue;
            }
            let place = if folder.is_root() { "At the root".into() } else { format!("In {folder}") };
            let read = Needs::of(ecosystem, tree, blobs, &folder);
            let mut note = |obstacle: String| obstacles.push(format!("{place}, {}.", obstacle.trim_end_matches('.')));
            let command = match ecosystem.obstacle(&project) {
                Some(obstacle) => {
                    note(obstacle);
                    ecosystem.command_past_the_obstacle(&project)
                }
                None => Some(variables_for_tests(&project) + &ecosystem.default_command(&project)),
            };
            let Some(command) = command else { continue };
            if let Some(obstacle) = read.as_ref().map_or_else(|problem| Some(problem.clone()), Needs::obstacle) {
                note(obstacle);
                continue;
            }
            let needs = read.unwrap_or_default();
            let services = servers(&project, &needs);
            let setup = ecosystem.setup(&project, &needs, services.contains(&ServiceKind::Postgres));
            found.push(Found {
                ecosystem,
                folder,
                command,
                services,
                setup: setup.into_iter().map(Into::into).collect(),
            });
        }
    }
    (found, obstacles)
}

/// Whether a file of tests in this language belongs to the project itself, and not to one inside it.
pub fn has_own_test_files(ecosystem: &dyn Ecosystem, project: &Project) -> bool {
    let tests = project.tree.inside(&project.root).map(|(path, _)| path);
    let mut tests = tests
        .filter(|path| ecosystem.language_of(&path.text()).is_some() && conventions::is_named_as_a_test(&path.text()));
    tests.any(|path| {
        let inner = path.folders().filter_map(|folder| RelPath::stored(folder).ok());
        let mut inner = inner.filter(|folder| folder.names().count() > project.root.names().count());
        !inner.any(|root| {
            ecosystem.manifests()[..2].iter().any(|name| Project { root: root.clone(), ..*project }.has(name))
        })
    })
}

/// The plain assignments that the project's own script puts in front of its runner.
fn variables_for_tests(project: &Project) -> String {
    let scripts: Vec<_> = TEST_SCRIPTS.iter().flat_map(|name| project.text(name)).collect();
    let mut lines = scripts.iter().flat_map(|text| text.lines()).filter(|line| conventions::names_a_runner(line));
    lines.find_map(|line| ASSIGNMENTS.find(line)).map(|found| found.as_str().into()).unwrap_or_default()
}

/// The outer ones first.
fn folders_with_a_manifest(ecosystem: &dyn Ecosystem, tree: &Tree) -> Vec<RelPath> {
    let is_apart = |name: &[u8]| name.starts_with(b".") || APART.split_whitespace().any(|word| word.as_bytes() == name);
    let folders = tree
        .iter()
        .filter_map(|(path, _)| ecosystem.manifests().iter().find_map(|name| path.folder_if_named(name.as_bytes())));
    let mut folders: Vec<_> = folders.map(|folder| RelPath::stored(folder).unwrap_or_default()).collect();
    folders.retain(|folder| folder.is_root() || (folder.names().count() <= MAX_DEPTH && !folder.names().any(is_apart)));
    folders.sort_by_key(|folder| (!folder.is_root(), folder.names().count(), folder.clone()));
    folders.dedup();
    folders
}

/// A library may have a client and need no server, so the project must run one with Compose too.
fn servers(project: &Project, needs: &Needs) -> Vec<ServiceKind> {
    let files = project.and_above().into_iter().flat_map(|folder| COMPOSE_FILES.map(|name| folder.text(name)));
    let composed: String = files.flatten().collect();
    let is_run = |word: &str| composed.lines().any(|line| line.trim().starts_with("image:") && line.contains(word));
    let is_used =
        |clients: &[&str]| needs.declared.keys().any(|name| clients.iter().any(|client| name.starts_with(client)));
    SERVERS.iter().filter(|(_, word, clients)| is_run(word) && is_used(clients)).map(|(kind, ..)| *kind).collect()
}
