//! `mvn`, with the adapter in `adapters/java/` loaded as an extension.

use std::{fs, io, path::Path, process::Command};

use crate::{
    records::{self, Session},
    tool,
};

const SOURCES: &str = "/reprove/java";

pub fn run(words: Vec<String>) -> io::Result<Option<u8>> {
    let mut maven = tool::real("mvn");
    let libraries = fs::canonicalize(maven.get_program())?.with_file_name("../lib");
    // An image of the user's own may have a script of that name, which the adapter cannot be compiled against.
    if records::depth() > 0 || !libraries.with_file_name("boot").is_dir() {
        return Ok(None);
    }
    // While this is open, a Maven that a test starts is left alone.
    let _pipe = Session::join(String::new())?;
    let classes = format!("/var/tmp/.reprove-{}", std::process::id());
    compile(&libraries, &classes)?;
    // The adapter replaces standard output while its planted tests run, which a logger that kept it would miss.
    maven.args(["--offline", "--batch-mode", "-Dorg.slf4j.simpleLogger.cacheOutputStream=false"]).args(words);
    let status = maven.arg(format!("-Dmaven.ext.class.path={classes}:{SOURCES}")).status()?;
    fs::remove_dir_all(classes)?;
    Ok(Some(tool::code_of(status)))
}

/// Against the image's own Maven, and for its own JDK.
fn compile(libraries: &Path, classes: &str) -> io::Result<()> {
    fs::create_dir(classes)?;
    let sources = fs::read_dir(SOURCES)?.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
    let mut javac = Command::new("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-nowarn", "-d", classes, "-cp"]);
    let compiled = javac.arg(libraries.join("*")).args(sources).output()?;
    if compiled.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&compiled.stderr))) }
}
