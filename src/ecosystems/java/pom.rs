//! pom.xml, as far as it can be read without its parents from a repository.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::Value;

use crate::{
    ecosystems::{Manifest, Needs, manifest::Sections, needs::Project, toolchain::Asked},
    text::pattern,
};

const FILE: &str = "pom.xml";
const PROPERTIES: &str = "properties";
const MAX_MODULES: usize = 2000;
/// The key of a pom's text up to its first element.
const HEAD: &str = "";
/// The properties and the compiler's settings that name the release to compile for.
const RELEASES: &str = "maven.compiler.release maven.compiler.source maven.compiler.testRelease java.version";
const REWRITING_JARS: [&str; 2] = ["maven-shade-plugin", "moditect-maven-plugin"];
/// The first release that the stock JDK can compile for.
const OLDEST_FOR_THE_STOCK: u32 = 8;

static PROPERTY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^}]+)}"));

/// Each module's folder from the project's root, and the text of its pom. The root is `.`.
type Modules = BTreeMap<String, String>;

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let modules = modules(project)?;
    let poms = modules.iter().map(|(folder, text)| parse(folder, text)).collect::<Result<Vec<_>, _>>()?;
    let own: BTreeSet<_> = poms.iter().map(|pom| text_in(pom.root_element(), "artifactId")).collect();
    for pom in &poms {
        let is_used = |node: &Node| !node.ancestors().any(|outer| outer.has_tag_name("reporting"));
        for node in pom.descendants().filter(|node| node.is_element()).filter(is_used) {
            let (name, artifact) = (node.tag_name().name(), text_in(node, "artifactId"));
            let is_a_property = node.parent().is_some_and(|parent| parent.has_tag_name(PROPERTIES));
            if is_a_property && names_a_version(name) {
                // It may choose a version for the parent.
                let value = node.text().unwrap_or_default().trim();
                if value != text_in(pom.root_element(), "version") {
                    needs.constrained.entry(name.into()).or_default().insert(value.into());
                }
            } else if name == "relativePath" {
                // A parent decides how the tests run, and this can make any file one.
                needs.declare("a parent pom's path", node.text().unwrap_or_default().trim());
            } else if !artifact.is_empty() && !own.contains(artifact) {
                let group = Some(text_in(node, "groupId")).filter(|group| !group.is_empty());
                let parts = ["version", "type", "classifier", "scope"].map(|part| expanded(text_in(node, part), &poms));
                needs.declare(
                    &format!("{}:{artifact}", group.unwrap_or("org.apache.maven.plugins")),
                    &format!("{name} {}", parts.join(":")),
                );
            }
        }
    }
    needs.project = poms.first().map(|pom| text_in(pom.root_element(), "artifactId")).unwrap_or_default().into();
    needs.members = modules.keys().filter(|folder| *folder != ".").cloned().collect();
    Ok(())
}

/// Whether a module uses another whose jar holds more than its classes. `mvn test` makes no jars.
pub fn modules_need_jars(project: &Project) -> bool {
    let modules = modules(project).unwrap_or_default();
    let poms: Vec<_> = modules.iter().flat_map(|(folder, text)| parse(folder, text)).collect();
    let names_in = |pom: &Document, tag: &str| -> Vec<String> {
        pom.descendants().filter(|node| node.has_tag_name(tag)).map(|node| text_in(node, "artifactId").into()).collect()
    };
    let used: BTreeSet<_> = poms.iter().flat_map(|pom| names_in(pom, "dependency")).collect();
    let mut providers = poms.iter().filter(|pom| used.contains(text_in(pom.root_element(), "artifactId")));
    providers.any(|pom| names_in(pom, "plugin").iter().any(|name| REWRITING_JARS.contains(&&**name)))
}

/// Any JDK from the release that the code is compiled for, short of those that have dropped it.
pub fn versions_allowed(project: &Project) -> Result<Option<Asked>, String> {
    let text = text_of(project, ".")?;
    if text.is_empty() {
        return Ok(None);
    }
    let poms = [parse(".", &text)?];
    let is_the_compilers = |node: Node| {
        let plugin = node.ancestors().find(|outer| outer.has_tag_name("plugin"));
        plugin.is_some_and(|plugin| text_in(plugin, "artifactId") == "maven-compiler-plugin")
    };
    let names_a_release = |node: &Node| match node.tag_name().name() {
        "release" | "source" => is_the_compilers(*node),
        name => RELEASES.split(' ').any(|each| each == name),
    };
    // A profile is most often there for one JDK among several.
    let always = poms[0].descendants().filter(|node| !node.ancestors().any(|outer| outer.has_tag_name("profile")));
    let releases: BTreeSet<u32> = always
        .filter(names_a_release)
        .filter_map(|node| {
            let release = expanded(node.text()?.trim(), &poms);
            release.strip_prefix("1.").unwrap_or(&release).parse().ok()
        })
        .collect();
    Ok(releases.first().zip(releases.last()).and_then(|(oldest, newest)| {
        let most = match *oldest {
            OLDEST_FOR_THE_STOCK.. => "",
            7 => " <18",
            6 => " <12",
            _ => " <9",
        };
        Asked::by(FILE, &format!(">={newest}{most}"))
    }))
}

/// The elements directly inside `<project>`, and those inside its `<properties>`, each as its own text.
pub fn sections(text: &str) -> Option<Sections> {
    let pom = parse(".", text).ok()?;
    let elements_in = |parent: Node| {
        let mut found = Sections::new();
        for element in parent.children().filter(Node::is_element) {
            // Of two with one name, the later would be lost.
            found.insert(element.tag_name().name().into(), text[element.range()].into()).is_none().then_some(())?;
        }
        Some(found)
    };
    let mut sections = elements_in(pom.root_element())?;
    if let Some(properties) = pom.root_element().children().find(|child| child.has_tag_name(PROPERTIES)) {
        sections.insert(PROPERTIES.into(), elements_in(properties)?.into());
    }
    sections.insert(HEAD.into(), text[..pom.root_element().first_element_child()?.range().start].into());
    Some(sections)
}

pub fn from_sections(sections: &Sections) -> Option<String> {
    let element = |value: &Value| match value.as_object() {
        Some(inner) => Some(format!("<{PROPERTIES}>{}</{PROPERTIES}>\n", Manifest::print_lines(inner)?)),
        None => Some(format!("{}\n", value.as_str()?)),
    };
    let elements = sections.iter().filter(|(name, _)| *name != HEAD).map(|(_, value)| element(value));
    let head = sections.get(HEAD).and_then(Value::as_str).unwrap_or("<project>");
    Some(format!("{head}{}</project>\n", elements.collect::<Option<String>>()?))
}

/// A plugin's settings can refer to any property. One that names a version is a dependency instead.
pub fn settings_among_properties(one: &Sections, other: &Sections) -> Vec<Vec<String>> {
    let names = [one, other].into_iter().filter_map(|pom| pom.get(PROPERTIES)?.as_object()).flat_map(Sections::keys);
    names.filter(|name| !names_a_version(name)).map(|name| vec![PROPERTIES.into(), name.clone()]).collect()
}

fn names_a_version(property: &str) -> bool {
    property.to_lowercase().contains("version")
}

fn modules(project: &Project) -> Result<Modules, String> {
    let (mut found, mut waiting) = (Modules::new(), vec![".".to_owned()]);
    while let Some(named) = waiting.pop() {
        let path = project.locate(&named)?;
        let folder = path.below(&project.root).filter(|folder| !folder.is_root());
        let folder = match folder {
            Some(folder) => folder.to_string(),
            None if path == project.root => ".".into(),
            None => return Err(format!("the module {named} is outside the project's folder")),
        };
        let text = text_of(project, &folder)?;
        // A profile may name a module that is not there.
        if text.is_empty() || found.contains_key(&folder) {
            continue;
        } else if found.len() == MAX_MODULES {
            return Err(format!("{FILE} leads to more than {MAX_MODULES} modules"));
        }
        let pom = parse(&folder, &text)?;
        let is_listed = |node: &Node| {
            let owner = node.parent().filter(|list| list.has_tag_name("modules")).and_then(|list| list.parent());
            owner.is_some_and(|owner| owner.has_tag_name("project") || owner.has_tag_name("profile"))
        };
        let listed = pom.descendants().filter(|node| node.has_tag_name("module")).filter(is_listed);
        waiting
            .extend(listed.filter_map(|node| Some(format!("{folder}/{}", node.text()?.trim().trim_end_matches(FILE)))));
        found.insert(folder, text);
    }
    Ok(found)
}

/// Many are in Latin-1, which shows only in people's names.
fn text_of(project: &Project, folder: &str) -> Result<String, String> {
    Ok(encoding_rs::UTF_8.decode(&project.bytes(&format!("{folder}/{FILE}"))?).0.into())
}

fn parse<'a>(folder: &str, text: &'a str) -> Result<Document<'a>, String> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|problem| format!("in {folder}/{FILE}, {problem}"))
}

fn text_in<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    node.children().find(|child| child.has_tag_name(name)).and_then(|child| child.text()).unwrap_or_default().trim()
}

/// With the values of the project's own properties.
fn expanded(text: &str, poms: &[Document]) -> String {
    let value = |found: &Captures| {
        let tables = poms.iter().flat_map(|pom| pom.root_element().children());
        let values = tables.filter(|node| node.has_tag_name(PROPERTIES)).map(|table| text_in(table, &found[1]));
        let values: BTreeSet<_> = values.filter(|value| !value.is_empty()).collect();
        if values.is_empty() { found[0].to_owned() } else { Vec::from_iter(values).join("|") }
    };
    PROPERTY.replace_all(text, value).into()
}
