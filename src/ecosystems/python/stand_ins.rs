//! New Python files that would be loaded in place of a runner, a standard module or a dependency.

use crate::ecosystems::Ecosystem;
use std::{collections::HashSet, io, sync::LazyLock};

use regex::Regex;

use super::{
    Python,
    distributions::{Provides, optional_packages, provides},
};
use crate::{
    ecosystems::{
        Change, dependencies,
        files::{Files, Mentions, below, file_name, folder_of},
    },
    model::tree::{Entry, RelPath},
    text::pattern,
};

/// The runners' own modules, and the standard modules that tests compare with.
static SHADOWING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(_?pytest|pluggy|iniconfig|py|unittest|doctest|reprove_\w+|argparse|ast|bisect|cmath|collections|",
        r"contextlib|copy|csv|dataclasses|datetime|decimal|difflib|filecmp|fnmatch|fractions|functools|hashlib|inspect|",
        r"json|math|operator|pathlib|pprint|random|re|runpy|statistics|subprocess|tempfile|textwrap|traceback|warnings)$"
    ))
});
/// The rest of Python's standard library.
static STANDARD_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(",
        r"abc|aifc|annotationlib|antigravity|array|asynchat|asyncio|asyncore|atexit|audioop|base64|bdb|binascii|",
        r"builtins|bz2|cProfile|calendar|cgi|cgitb|chunk|cmd|code|codecs|codeop|colorsys|compileall|compression|",
        r"concurrent|configparser|contextvars|copyreg|crypt|ctypes|curses|dbm|dis|distutils|email|encodings|",
        r"ensurepip|enum|errno|faulthandler|fcntl|fileinput|ftplib|gc|genericpath|getopt|getpass|gettext|glob|",
        r"graphlib|grp|gzip|heapq|hmac|html|http|idlelib|imaplib|imghdr|imp|importlib|io|ipaddress|itertools|",
        r"keyword|lib2to3|linecache|locale|logging|lzma|mailbox|mailcap|marshal|mimetypes|mmap|modulefinder|msilib|",
        r"msvcrt|multiprocessing|netrc|nis|nntplib|nt|ntpath|nturl2path|numbers|opcode|optparse|os|ossaudiodev|pdb|",
        r"pickle|pickletools|pipes|pkgutil|platform|plistlib|poplib|posix|posixpath|profile|pstats|pty|pwd|",
        r"py_compile|pyclbr|pydoc|pydoc_data|pyexpat|queue|quopri|readline|reprlib|resource|rlcompleter|sched|",
        r"secrets|select|selectors|shelve|shlex|shutil|signal|site|smtpd|smtplib|sndhdr|socket|socketserver|spwd|",
        r"sqlite3|sre_compile|sre_constants|sre_parse|ssl|stat|string|stringprep|struct|sunau|symtable|sys|",
        r"sysconfig|syslog|tabnanny|tarfile|telnetlib|termios|this|threading|time|timeit|tkinter|token|tokenize|",
        r"tomllib|trace|tracemalloc|tty|turtle|turtledemo|types|typing|unicodedata|urllib|uu|uuid|venv|wave|",
        r"weakref|webbrowser|winreg|winsound|wsgiref|xdrlib|xml|xmlrpc|zipapp|zipfile|zipimport|zlib|zoneinfo)$"
    ))
});

pub fn stand_ins<'a>(change: &Change<'a>) -> io::Result<Vec<&'a RelPath>> {
    let mut imports: Vec<_> = change.added().flat_map(|path| imports_of(change, path)).collect();
    if imports.is_empty() {
        return Ok(Vec::new());
    }
    let mut declared = dependencies::declared(&Python, change.directory, change.base)?;
    for (path, _) in change.base.tree.iter() {
        declared.extend(optional_packages(path, change.base)?);
    }
    let provided = |name: &str| match name {
        _ if SHADOWING.is_match(name) => Provides::Yes,
        _ if STANDARD_MODULE.is_match(name) => Provides::Perhaps,
        _ => declared.iter().map(|each| provides(each, name)).max().unwrap_or(Provides::No),
    };
    let removed = removed_modules(change);
    imports.retain(|import| provided(&import.name) != Provides::No && !removed.contains(&import.name));
    if imports.is_empty() {
        return Ok(Vec::new());
    }

    let is_python = |path: &RelPath| path.as_bytes().ends_with(b".py");
    let mut used = HashSet::new();
    for (path, _) in change.base.tree.iter().filter(|(path, _)| is_python(path)) {
        used.extend(Python.imports(&change.base.text(path)?));
    }
    let folders = imports.iter().filter(|each| !each.root.is_empty()).map(|each| file_name(&each.root).into());
    let folders = folders.collect();
    let [at_base, _] = change.base.mentions(&folders, |path| is_python(path).then_some(false))?;
    let [now, _] = change.candidate.mentions(&folders, |path| is_python(path).then_some(false))?;
    // A folder that code imports is a package, even with no `__init__.py`, and so is not on the path.
    let is_on_the_path = |import: &Import| {
        let mentions: &Mentions = if change.base.has_folder(&import.root) { &at_base } else { &now };
        import.root.is_empty()
            || import.root == change.directory.text()
            || !mentions.get(file_name(&import.root)).is_some_and(|each| each.is_imported_outside(import.path))
    };
    imports
        .retain(|each| is_on_the_path(each) && (provided(&each.name) >= Provides::Likely || used.contains(&each.name)));
    Ok(imports.into_iter().map(|import| import.path).collect())
}

/// Those that the base does not already provide from the same folder.
fn imports_of<'a>(change: &Change<'a>, path: &'a RelPath) -> Vec<Import<'a>> {
    let text = path.text();
    let is_a_link = matches!(change.candidate.entry(path), Some(Entry::Symlink(_)));
    if !text.ends_with(".py") && !text.ends_with(".so") && !is_a_link {
        return Vec::new();
    }
    let mut imports = Vec::new();
    for end in text.match_indices('/').map(|(end, _)| end).chain([text.len()]) {
        let (root, top) = (folder_of(&text[..end]), file_name(&text[..end]));
        let name = top.split('.').next().unwrap_or(top);
        let module = below(root, name);
        let is_a_package = change.candidate.has(&below(root, "__init__.py"));
        let is_a_usual_root = ["", "src", "lib", &change.directory.text()].contains(&root)
            && !change.base.has(&below(root, "__init__.py"));
        let is_the_bases =
            change.base.has(&format!("{module}.py")) || change.base.has(&format!("{module}/__init__.py"));
        if (!is_a_package || is_a_usual_root || root.is_empty()) && !is_the_bases {
            imports.push(Import { path, root: root.into(), name: name.into() });
        }
    }
    imports
}

/// The base's top-level modules that are no longer where they were. One of that name elsewhere has only moved.
fn removed_modules(change: &Change) -> HashSet<String> {
    let removed = change.base.tree.changes_to(change.candidate.tree).filter(|(_, [_, now])| now.is_none());
    let name = |path: &RelPath| {
        module_of(&path.text())
            .filter(|module| is_top_level(module, change.base))
            .map(|module| file_name(module).into())
    };
    removed.filter_map(|(path, _)| name(path)).collect()
}

/// New top-level Python modules. Only a run can tell whether the image has one of the same name.
pub fn new_modules(change: &Change, changed: &[String]) -> Vec<String> {
    let removed = removed_modules(change);
    let is_new = |path: &&String| {
        module_of(path).is_some_and(|module| {
            !change.base.has(&format!("{module}.py"))
                && !change.base.has(&format!("{module}/__init__.py"))
                && is_top_level(module, change.candidate)
                && !removed.contains(file_name(module))
        })
    };
    changed.iter().filter(is_new).cloned().collect()
}

/// One way to import a new Python file: as part of the module `name`, with `root` on the path.
struct Import<'a> {
    path: &'a RelPath,
    root: String,
    name: String,
}

/// `a/b` for `a/b.py` and `a/b/__init__.py`.
fn module_of(path: &str) -> Option<&str> {
    path.strip_suffix("/__init__.py").or(path.strip_suffix(".py"))
}

fn is_top_level(module: &str, files: &Files) -> bool {
    !module.contains('/') || !files.has(&below(folder_of(module), "__init__.py"))
}
