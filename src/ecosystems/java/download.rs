//! Downloads a Maven project's artifacts. Maven never loads the project itself, since a pom can name code for it to run.

use std::{fs, io, path::PathBuf, process::Command};

use crate::{
    ecosystems::{Fetcher, conda},
    model::tree::{Entry, RelPath},
};

/// Apache's own build, since Debian's cannot load a plugin's components that were compiled for a recent Java.
/// `Download.java` lists the plugins that this release takes by default.
const MAVEN: &str = "3.9.16";
const MAVEN_SHA256: &str = "80ffca22aed9e8b9713a232f3394fd81d7f20322df75efdb2b047dbd3e3a23bb";

const SOURCE: &str = include_str!("Download.java");
const COMPONENTS: &str = "<component-set><components><component>\
    <role>org.apache.maven.AbstractMavenLifecycleParticipant</role><implementation>reprove.Download</implementation>\
    <requirements><requirement><role>org.codehaus.plexus.PlexusContainer</role></requirement></requirements>\
    </component></components></component-set>";

pub fn of_the_project(fetcher: &Fetcher) -> io::Result<()> {
    compile(fetcher)?;
    let poms = copy_outline(fetcher)?;
    fs::write(fetcher.scratch.join("poms.txt"), poms.join("\n"))?;
    artifacts(fetcher, "")
}

/// Where among the downloads the sandbox's Maven is.
pub fn maven_archive() -> String {
    format!("repository/org/apache/maven/apache-maven/{MAVEN}/apache-maven-{MAVEN}-bin.tar.gz")
}

pub fn is_a_false_maven(file: &str, sha256: &str) -> bool {
    file == maven_archive() && sha256 != MAVEN_SHA256
}

/// Each with what it depends on. They have commas between them.
pub fn artifacts(fetcher: &Fetcher, coordinates: &str) -> io::Result<()> {
    let mut mvn = tool(fetcher, "mvn");
    mvn.args(["--batch-mode", "--quiet", "--strict-checksums", "-Dmaven.ext.class.path=extension", "validate"]);
    mvn.arg(format!("-Dreprove.maven=org.apache.maven:apache-maven:tar.gz:bin:{MAVEN}"));
    // Profiles go by the JDK of the sandbox.
    if !fetcher.needs.tools.contains_key(super::TOOLCHAIN.package) {
        mvn.arg(format!("-Dreprove.java={}", super::TOOLCHAIN.stock));
    }
    fetcher.run_aloud(mvn.arg(format!("-Dreprove.artifacts={coordinates}")))
}

fn compile(fetcher: &Fetcher) -> io::Result<()> {
    // Without this folder, Maven would look for the settings of a project further up.
    fs::create_dir(fetcher.scratch.join(".mvn"))?;
    let folder = fetcher.scratch.join("extension");
    fs::create_dir_all(folder.join("META-INF/plexus"))?;
    fs::write(folder.join("META-INF/plexus/components.xml"), COMPONENTS)?;
    fs::write(folder.join("Download.java"), SOURCE)?;

    let about = fetcher.run(tool(fetcher, "mvn").args(["--batch-mode", "--version"]))?;
    let about = String::from_utf8_lossy(&about);
    let after = |label: &str| {
        let value = about.lines().find_map(|line| Some(PathBuf::from(line.split_once(label)?.1.trim())));
        value.ok_or_else(|| io::Error::other(format!("`mvn --version` has no `{label}`. It needs Maven 3.6 or later")))
    };
    // The classes must suit the JDK that runs Maven. Java 8 names the `jre` inside it.
    let jdk = after("runtime:")?.ancestors().take(2).map(|home| home.join("bin/javac")).find(|javac| javac.exists());
    let mut javac = jdk.map_or_else(|| tool(fetcher, "javac"), Command::new);
    javac.args(["-proc:none", "-nowarn", "-d", "extension", "-cp"]).arg(after("Maven home:")?.join("lib/*"));
    fetcher.run(javac.arg("extension/Download.java")).map(drop)
}

/// The poms, among empty files with the names of the others, since a profile can depend on those.
fn copy_outline(fetcher: &Fetcher) -> io::Result<Vec<String>> {
    let ((tree, blobs), copy) = (fetcher.outline, fetcher.scratch.join("project"));
    for (path, entry) in tree.iter() {
        let file = copy.join(path.to_string());
        fs::create_dir_all(file.with_file_name(""))?;
        match entry {
            Entry::File { blob, .. } if file.ends_with("pom.xml") => fs::write(file, blobs.read(blob)?)?,
            _ => fs::write(file, "")?,
        }
    }
    let root = RelPath::typed(&fetcher.needs.root).map_err(io::Error::other)?;
    let folders = fetcher.needs.members.iter().map(String::as_str).chain(["."]);
    Ok(folders.map(|folder| format!("project/{root}/{folder}/pom.xml")).collect())
}

/// conda-forge's JDK comes before the one that the user's variables name.
fn tool(fetcher: &Fetcher, program: &str) -> Command {
    let mut command = fetcher.tool(program);
    if conda::prefix(fetcher, super::TOOLCHAIN.package).exists() {
        command.env_remove("JAVA_HOME");
    }
    command
}
