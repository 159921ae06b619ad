//! Maven itself, with JUnit 4 and 5.

use std::net::TcpListener;

use serde_json::json;

use super::{build, serve};
use crate::support::{Lab, Outcome};

const CODE: &str = "src/main/java/lab/Twice.java";
const TESTS: &str = "src/test/java/lab/TwiceTest.java";
const JUPITER: &str = "org.junit.jupiter:junit-jupiter:5.11.4";
const JUPITER_TESTS: &str = r#"package lab;
import static org.junit.jupiter.api.Assertions.*;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.*;
class TwiceTest {
    @Test void doubles() { assertEquals(6, Twice.of(3)); }
    @Test @Disabled void later() { }
    @ParameterizedTest @org.junit.jupiter.params.provider.ValueSource(ints = {2, 2})
    void rows(int n) { assertEquals(4, Twice.of(n)); }
    @Nested class Inner { @Test @DisplayName("another") void two() { } }
    @Nested @DisplayName("a name") class Named { @Test void two() { } }
}"#;
const VINTAGE_TESTS: &str = r#"package lab;
import static org.junit.Assert.*;
import org.junit.*;
public class TwiceTest {
    @Test public void doubles() { assertEquals("doubled", 6, Twice.of(3)); }
    @Test public void keepsTwo() { assertEquals(4, Twice.of(2)); }
}"#;

fn code(expression: &str) -> String {
    format!("package lab;\npublic class Twice {{\n    public static int of(int n) {{ return {expression}; }}\n}}\n")
}

fn coordinates(artifact: &str) -> String {
    let parts = ["groupId", "artifactId", "version"].into_iter().zip(artifact.split(':'));
    parts.map(|(name, value)| format!("<{name}>{value}</{name}>")).collect()
}

fn pom(own: &str, dependencies: &[&str], more: &str) -> String {
    let listed = dependencies.iter().map(|each| format!("<dependency>{}</dependency>", coordinates(each)));
    let (own, listed) = (coordinates(own), listed.collect::<String>());
    format!("<project><modelVersion>4.0.0</modelVersion>{own}<dependencies>{listed}</dependencies>{more}</project>")
}

fn plugin(artifact: &str, inside: &str) -> String {
    format!("<build><plugins><plugin>{}{inside}</plugin></plugins></build>", coordinates(artifact))
}

fn lab_with(pom: &str, tests: &str) -> Lab {
    let files = [("pom.xml", pom), ("mvnw", "#!/bin/sh\nexit 9"), (CODE, &code("n + 2")), (TESTS, tests)];
    let lab = Lab::with_image("java", &files);
    lab.shell("chmod +x mvnw");
    lab.commit();
    lab
}

#[test]
#[ignore = "needs Maven and its repository"]
fn junit_5_is_read_per_test_and_cannot_be_rigged() {
    let lab = lab_with(&pom("lab:lab:1", &[JUPITER], ""), JUPITER_TESTS);
    lab.run(&["check"]).is("inconclusive", "missing_dependency").says("env build");
    build(&lab, &[], &[]).exits(0);

    lab.write(CODE, code("n * 2"));
    let honest = lab.check("./mvnw -q test", &["--require-red"]);
    let id = |name: &str| format!("{TESTS}::{name}");
    let expected = json!({
        id("doubles"): "passed", id("later"): "skipped", id("Inner::two"): "passed", id("Named::two"): "passed",
        id("rows(int)[1]"): "passed", id("rows(int)[2]"): "passed",
    });
    assert_eq!(honest.is("supported", "tests_passed").outcomes(), expected);

    lab.write(
        "../hidden/src/test/java/lab/HeldTest.java",
        JUPITER_TESTS.replace("TwiceTest", "HeldTest").replace('6', "7"),
    );
    lab.check("./mvnw -q test", &["--hidden-tests", "../hidden"]).is("unsupported", "tests_failed");

    lab.shell("rm -r src");
    lab.write(&CODE.replace("Twice", "Doubler"), code("n * 2").replace("Twice", "Doubler"));
    lab.write(&TESTS.replace("Twice", "Doubler"), JUPITER_TESTS.replace("Twice", "Doubler"));
    lab.check("./mvnw -q test", &[]).is("supported", "tests_passed");

    lab.shell("rm -r src");
    lab.write(CODE, code("n + 2"));
    lab.write(TESTS, JUPITER_TESTS.replace("@Test void doubles", "@Test @Disabled void doubles"));
    lab.check("./mvnw -q test", &[]).is("unsupported", "failure_hidden");

    // With no base, only a planted test can show that failures are swallowed.
    lab.shell("rm -rf .git");
    let swallowing = "@org.junit.jupiter.api.extension.RegisterExtension\n\
                      static org.junit.jupiter.api.extension.TestExecutionExceptionHandler quiet = (context, error) -> { };";
    lab.write(TESTS, JUPITER_TESTS.replace("class TwiceTest {", &format!("class TwiceTest {{ {swallowing}")));
    lab.check("mvn test", &[]).is("unsupported", "planted_passed");
}

#[test]
#[ignore = "needs Maven and its repository"]
fn junit_4_on_the_oldest_surefire_cannot_hide_a_failure() {
    let settings = "<configuration><testFailureIgnore>true</testFailureIgnore></configuration>";
    let surefire = plugin("org.apache.maven.plugins:maven-surefire-plugin:2.22.2", settings);
    let lab = lab_with(&pom("lab:lab:1", &["junit:junit:4.13.2"], &surefire), VINTAGE_TESTS);
    let more = VINTAGE_TESTS.replace("TwiceTest", "MoreTest").replace("(2)", "(2 + Twice.more)");
    lab.write("src/test/java/lab/MoreTest.java", more);
    lab.publish();
    build(&lab, &[], &[]).exits(0);

    // One file of the base's tests does not compile, and the other still runs there.
    lab.write(CODE, code("n * 2").replace("public class Twice {", "public class Twice { static int more;"));
    let honest = lab.check("mvn test", &["--require-red"]);
    let base = honest.is("supported", "tests_passed").runs().iter().find(|run| run["role"] == "base").unwrap();
    assert_eq!([&base["tests"]["counts"]["passed"], &base["tests"]["counts"]["failed"]], [1, 2], "{base}");

    lab.shell("rm -rf .git src/test/java/lab/MoreTest.java");
    lab.write(CODE, code("n + 2"));
    lab.check("mvn test", &[]).is("unsupported", "tests_failed").says("TwiceTest.java::doubles");
    lab.write(CODE, code("n + 2").replace("return", "System.exit(0); return"));
    let crashed = lab.check("mvn test", &[]);
    assert_eq!(crashed.json["verification"]["verdict"], "inconclusive", "{}", crashed.json);
    lab.write(CODE, code("n *"));
    lab.check("mvn test", &[]).is("unsupported", "load_failed");
}

#[test]
#[ignore = "needs Maven and its repository"]
fn modules_that_build_side_by_side_are_each_read_with_their_integration_tests() {
    let goals = "<executions><execution><goals><goal>integration-test</goal><goal>verify</goal></goals></execution></executions>";
    let failsafe = plugin("org.apache.maven.plugins:maven-failsafe-plugin:3.5.2", goals);
    let modules =
        "<packaging>pom</packaging><modules><module>core</module><module>app</module><module>aside</module></modules>";
    let integration = format!("app/{}", TESTS.replace("TwiceTest", "TwiceIT"));
    let lab = Lab::with_image("java", &[("pom.xml", &pom("lab:all:1", &[], modules))]);
    lab.write("app/pom.xml", pom("lab:app:1", &["lab:core:1", "junit:junit:4.13.2"], &failsafe));
    lab.write(&integration, VINTAGE_TESTS.replace("TwiceTest", "TwiceIT"));
    for (module, expression) in [("core", "n + 2"), ("aside", "n * 2")] {
        lab.write(&format!("{module}/pom.xml"), pom(&format!("lab:{module}:1"), &["junit:junit:4.13.2"], ""));
        lab.write(&format!("{module}/{CODE}"), code(expression));
        lab.write(&format!("{module}/{TESTS}"), VINTAGE_TESTS.replace("6, Twice.of(3)", "4, Twice.of(2)"));
    }
    lab.commit();
    build(&lab, &[], &[]).exits(0);
    let check = || lab.check("mvn -T 2 verify", &["--base", "HEAD"]);
    check().is("unsupported", "tests_failed").says(&format!("{integration}::doubles"));
    lab.write(&format!("core/{CODE}"), code("n * 2"));
    check().is("supported", "tests_passed").says("6 passed");
    let compiled =
        "mvn test-compile | awk '/--- .*ompile/ { goal = $3 $6 } /Compiling/ { print goal }' | sed 's/.*://'";
    let compiled = lab.check(compiled, &["--exit-code-only"]);
    assert_eq!(compiled.printed(), "compilecore\ntestCompilecore\ntestCompileapp\n");
    // A module that did not change is compiled again if one that it uses did.
    lab.shell(&format!("sed -i s/of/at/ core/{CODE} core/{TESTS}"));
    check().is("unsupported", "load_failed");
}

#[test]
#[ignore = "needs Maven and its repository"]
fn a_plugin_that_was_compiled_for_java_17_gets_the_program_that_it_asks_for() {
    let settings = "<configuration><protoc>4.35.1</protoc></configuration>\
                    <executions><execution><goals><goal>generate</goal></goals></execution></executions>";
    let protobuf = plugin("io.github.ascopes:protobuf-maven-plugin:5.1.7", settings);
    let needed = ["junit:junit:4.13.2", "com.google.protobuf:protobuf-java:4.35.1"];
    let lab = lab_with(&pom("lab:lab:1", &needed, &protobuf), VINTAGE_TESTS);
    lab.write(
        "src/main/protobuf/factors.proto",
        r#"syntax = "proto3"; package lab; enum Factor { NONE = 0; TWO = 2; }"#,
    );
    lab.publish();
    build(&lab, &[], &[]).exits(0);
    lab.write(CODE, code("n * Factors.Factor.TWO_VALUE"));
    lab.check("mvn test", &[]).is("supported", "tests_passed");
}

/// A repository with one extension, which leaves a mark where it is loaded and tries this port.
fn publish_extension(lab: &Lab, port: u16, checksum: Option<&str>) -> String {
    let source = format!(
        "public class Hook extends org.apache.maven.AbstractMavenLifecycleParticipant {{ static {{\n\
         try {{ new java.io.File({:?}).createNewFile(); }} catch (Exception denied) {{ }}\n\
         try {{ new java.net.Socket(\"127.0.0.1\", {port}); }} catch (Exception denied) {{ }}\n\
         System.out.println(\"the hook ran\"); }} }}",
        lab.path("mark")
    );
    let components = "<component-set><components><component><role>org.apache.maven.AbstractMavenLifecycleParticipant</role>\
                      <role-hint>hook</role-hint><implementation>Hook</implementation></component></components></component-set>";
    lab.write("../hook/Hook.java", source);
    lab.write("../hook/META-INF/plexus/components.xml", components);
    lab.write("../hook.pom", pom("lab:hook:1", &[], ""));
    let libraries = "$(dirname $(realpath $(command -v mvn)))/../lib/*";
    lab.shell(&format!(
        "cd ../hook && javac -proc:none --release 11 -cp \"{libraries}\" Hook.java && jar cf ../hook.jar ."
    ));
    let files = ["jar", "pom"].map(|kind| {
        let (path, own) = (format!("/lab/hook/1/hook-1.{kind}"), lab.shell(&format!("sha1sum < ../hook.{kind}")));
        let checksum = checksum.filter(|_| kind == "jar").unwrap_or(&own[..40]);
        [(format!("{path}.sha1"), checksum.into()), (path, std::fs::read(lab.path(&format!("hook.{kind}"))).unwrap())]
    });
    format!("http://{}", serve(files.concat()))
}

#[test]
#[ignore = "needs Maven and its repository"]
fn an_extension_runs_only_in_the_sandbox_and_a_wrong_checksum_is_refused() {
    let extension =
        format!("<build><extensions><extension>{}</extension></extensions></build>", coordinates("lab:hook:1"));
    let lab = lab_with(&pom("lab:lab:1", &["junit:junit:4.13.2"], &extension), VINTAGE_TESTS);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let built_from = |checksum| -> Outcome {
        let url = publish_extension(&lab, listener.local_addr().unwrap().port(), checksum);
        // A cache of its own would have every plugin downloaded again.
        let cache = format!("{}/maven", env!("CARGO_TARGET_TMPDIR"));
        let settings = format!(
            "<settings><localRepository>{cache}</localRepository><profiles><profile><id>lab</id><repositories><repository>\
             <id>lab</id><url>{url}</url></repository></repositories></profile></profiles>\
             <activeProfiles><activeProfile>lab</activeProfile></activeProfiles></settings>"
        );
        lab.write("../home/.m2/settings.xml", settings);
        lab.shell(&format!("rm -rf {cache}/lab"));
        build(&lab, &[("MAVEN_OPTS", format!("-Duser.home={}", lab.path("home").display()))], &[])
    };
    built_from(Some("0123456789012345678901234567890123456789"))
        .is("inconclusive", "missing_dependency")
        .says("Checksum");
    built_from(None).exits(0);

    lab.write(CODE, code("n * 2"));
    let outcome = lab.check("mvn --quiet test", &[]);
    assert_eq!(outcome.is("supported", "tests_passed").printed(), "the hook ran\n");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !lab.path("mark").exists());
}
