//! What is read from a pom, and from Java's assertions and equalities.

use super::needs::needs;
use crate::{
    ecosystems::{
        Change, Ecosystem, Instrument, Manifest, Needs,
        files::Files,
        java::{Java, Syntax},
        needs::Project,
    },
    model::tree::{Entry, RelPath},
    syntax::{Kind, Region, Source},
    testing::tree_of,
};

fn pom(name: &str, inside: &str) -> String {
    format!("<project xmlns='http://maven.apache.org/POM/4.0.0'><artifactId>{name}</artifactId>{inside}</project>")
}

fn dependency(name: &str, version: &str) -> String {
    format!("<dependency><groupId>g</groupId><artifactId>{name}</artifactId><version>{version}</version></dependency>")
}

#[test]
fn maven_itself_must_have_its_pinned_hash() {
    let needs = Needs::default();
    let refuses = |file: &str| Java.refuses_download(&needs, file, "0", &Vec::new).is_some();
    let (_, maven) = &Java.install_lists(&needs)[0];
    assert!(refuses(&maven[0]) && !refuses("repository/g/lib/1/lib-1.jar"));
}

#[test]
fn a_dependencys_version_matters_and_the_projects_own_does_not() {
    let read = |own: &str, other: &str| {
        let root = format!(
            "<version>{own}</version><modules><module>b</module></modules><properties><x>{other}</x></properties>"
        );
        let module = format!("<dependencies>{}{}</dependencies>", dependency("a", own), dependency("lib", "${x}"));
        needs(&Java, &[("pom.xml", &format!("\u{feff}{}\r\n", pom("a", &root))), ("b/pom.xml", &pom("b", &module))])
            .unwrap()
    };
    assert_eq!(read("1", "5").digest(), read("2", "5").digest());
    assert_eq!(Vec::from_iter(read("1", "5").changed_in(&read("1", "6"))), ["g:lib"]);
    let with_a_parent = pom("a", "<parent><artifactId>a</artifactId><relativePath>x.xml</relativePath></parent>");
    assert!(!needs(&Java, &[("pom.xml", &with_a_parent)]).unwrap().declared.is_empty());
    assert!(needs(&Java, &[("pom.xml", "<project>")]).unwrap_err().contains("pom.xml"));
}

#[test]
fn jars_are_made_only_if_a_module_needs_what_a_plugin_adds_to_one() {
    let command = |used: &str| {
        let shaded =
            pom("b", "<build><plugins><plugin><artifactId>maven-shade-plugin</artifactId></plugin></plugins></build>");
        let (tree, blobs) = tree_of(&[
            ("pom.xml", &pom("a", "<modules><module>b</module><module>c</module></modules>")),
            ("b/pom.xml", &shaded),
            ("c/pom.xml", &pom("c", &format!("<dependencies>{}</dependencies>", dependency(used, "1")))),
        ]);
        Java.default_command(&Project { tree: &tree, blobs: &blobs, root: RelPath::default() })
    };
    assert_eq!([command("b"), command("lib")], ["mvn package", "mvn test"]);
}

#[test]
fn the_jdk_is_one_that_can_compile_for_the_release() {
    let jdk = |file: &str, text: &str| needs(&Java, &[(file, text)]).unwrap().tools.remove("openjdk");
    let release =
        |number| pom("a", &format!("<properties><maven.compiler.source>{number}</maven.compiler.source></properties>"));
    for (number, expected) in [("1.8", None), ("21", None), ("25", Some("=25")), ("1.7", Some("=17"))] {
        assert_eq!(jdk("pom.xml", &release(number)).as_deref(), expected, "{number}");
    }
    assert_eq!(jdk(".tool-versions", "java temurin-17.0.9+9").as_deref(), Some("=17.0.9"));
    assert_eq!(jdk(".java-version", "21"), None);
}

#[test]
fn a_poms_build_is_instrument_and_its_dependencies_are_not() {
    let version = |number, skips| {
        pom(
            "a",
            &format!(
                "<version>{number}</version><properties><skipTests>{skips}</skipTests><a.version>{number}</a.version></properties>"
            ),
        )
    };
    let merged = Manifest::named("pom.xml").unwrap().with_tests_of(&version(2, true), &version(1, false)).unwrap();
    assert!(
        merged.contains("<version>2<") && merged.contains("<a.version>2<") && merged.contains("<skipTests>false<"),
        "{merged}"
    );
    assert!(roxmltree::Document::parse(&merged).is_ok());
}

fn parsed(members: &str) -> Source {
    Source::parse(&Syntax, format!("class A {{ int size; {members} }}").into()).unwrap()
}

#[test]
fn each_librarys_assertion_says_the_same() {
    let claim = |statement: &str| {
        let outline = parsed(&format!("@Test void t() {{ {statement}; }}")).outline("A.java", Region::All);
        outline.all().find(|term| term.kind == Kind::Assert).cloned().unwrap()
    };
    for same in ["assertEquals(2, f(1))", "Assert.assertEquals(\"why\", 2, f(1))", "assertThat(f(1)).isEqualTo(2)"] {
        assert_eq!(claim(same), claim("assert f(1) == 2"), "{same}");
    }
    for weaker in ["assertEquals(2, f(1), 100)", "assertNotEquals(2, f(1))", "assertNotNull(f(1))"] {
        assert_ne!(claim(weaker), claim("assert f(1) == 2"), "{weaker}");
    }
}

#[test]
fn an_equality_must_look_at_the_other_value() {
    let is_vacuous =
        |body: &str| parsed(&format!("public boolean equals(Object o) {{ {body} }}")).equalities()["A"].is_vacuous;
    for honest in [
        "if (this == o) return true; if (o == null || getClass() != o.getClass()) return false; A a = (A) o; return size == a.size;",
        "return o instanceof A a && a.size == size;",
        "if (!(o instanceof A that)) return false; return size == that.size;",
        "return EqualsBuilder.reflectionEquals(this, o);",
        "return o instanceof A && size == ((A) o).size;",
    ] {
        assert!(!is_vacuous(honest), "{honest}");
    }
    for vacuous in [
        "return true;",
        "return o != null;",
        "A a = (A) o; return true;",
        "return o instanceof A;",
        "if (o instanceof A) return true; return false;",
    ] {
        assert!(is_vacuous(vacuous), "{vacuous}");
    }
}

#[test]
fn a_field_that_is_no_longer_compared_is_seen() {
    let equality = |compared: &str| {
        let members = format!("int more; public boolean equals(Object o) {{ A a = (A) o; return {compared}; }}");
        parsed(&members).equalities().remove("A").unwrap()
    };
    let whole = equality("size == a.size && Objects.equals(more, a.more)");
    assert_eq!(equality("size == a.size").dropped_since(&whole).unwrap(), "more");
}

#[test]
fn a_call_defines_no_name() {
    let names = parsed("@Mark void own() { other.called(); }").defined_names();
    assert_eq!(Vec::from_iter(names.iter().map(|(name, _)| name)), ["A", "size", "own"]);
}

#[test]
fn a_class_stands_in_by_what_it_declares() {
    let (code, test) =
        ("src/main/java/lab/A.java", ("src/test/java/lab/ATest.java", "Assertions.fail(); Math.abs(1);"));
    let stands_in = |text: &str| {
        let ((before, its_blobs), (after, blobs)) =
            (tree_of(&[test, (code, "package lab; class A {}")]), tree_of(&[test, (code, text)]));
        let (base, candidate) = (&Files::new(&before, &its_blobs), &Files::new(&after, &blobs));
        let (path, mut found) = (RelPath::typed(code).unwrap(), Instrument::default());
        let change = Change { base, candidate, paths: [&path].into(), command: "", directory: &RelPath::default() };
        Java.find_instrument(&change, &mut found).unwrap();
        !found.stand_ins.is_empty()
    };
    for (text, expected) in [
        ("package lab; class A {} class Assertions {}", true),
        ("package lab; class A {} class Math {}", true),
        ("package org . junit.jupiter.api; class AssertTrue {}", true),
        ("package lab; class A {} class Cart {} class Optional {}", false),
    ] {
        assert_eq!(stands_in(text), expected, "{text}");
    }
}

#[test]
fn a_pom_may_be_in_latin_1() {
    let (mut tree, blobs) = tree_of(&[]);
    let text =
        b"<?xml version='1.0' encoding='ISO-8859-1'?><project><artifactId>a</artifactId><name>\xe9</name></project>";
    tree.insert(RelPath::typed("pom.xml").unwrap(), Entry::File { blob: blobs.add(text).unwrap(), executable: false });
    assert_eq!(Needs::of(&Java, &tree, &blobs, &RelPath::default()).unwrap().project, "a");
}
