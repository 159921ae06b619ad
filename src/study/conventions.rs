//! What test runners, and the people who use them, mean by a name.

use std::sync::LazyLock;

use regex::Regex;

use super::files::{file_name, stem};
use crate::text::pattern;

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $($source:literal)+;)*) => {
        $($(#[$doc])* pub static $name: LazyLock<Regex> = LazyLock::new(|| pattern(concat!($($source),+)));)*
    };
}

patterns! {
    /// Folders that hold nothing but tests and their data.
    TEST_FOLDER = r"(?i)^(tests?|__(tests|snapshots|mocks|fixtures)__|test[_-]?(data|cases|suite|fixtures))$";
    /// These are test roots only at the top, and only if they hold tests.
    MAYBE_TEST_FOLDER = r"(?i)^(testing|specs?|e2e|t|\w+[_-]tests?|tests?[_-]\w+)$";
    FIXTURE_FOLDER = r"(?i)^(fixtures?|goldens?|expected|snapshots?|baselines?|cassettes)$";
    HELPER = r"(?i)^_?(fixtures?|mocks?|fakes?|stubs?|test\w*|assert\w*|expect\w*|golden|cases|matchers|harness|\w+_(test|fixtures?|cases))$";
    USES_A_FRAMEWORK = r#"(?m)^\s*(import|from) (_?pytest|unittest)\b|^(import|\s)\s*"testing"|["'](node:test|vitest|@jest/globals)["']"#;
    NAMES_A_RUNNER = r"(^|[\s/;&|(])(pytest|jest|vitest|-m (pytest|unittest)|(go|cargo|npm) test|cargo nextest|node .*--test)(\s|$)";
    STARTS_A_RUNNER = r#"(?m)^\s*(import|from) (pytest|unittest)\b|["'](pytest|unittest|node:test|--test)["']|["'](go|cargo|npm)["', \[]+test\b"#;
    CALLS_GIT = r#"(^|[\s"'`;(&|@])git["'\s]"#;
    NAMES_A_SCRIPT = r"(?i-u)(\.sh|\.mk|makefile|justfile|package\.json)$";
    NAMES_A_TEST = r"(?i-u)test";
    ASSERTS = r"(?m)^\s*assert[\s.(]|raise AssertionError|[{;] ?assert[.(]|=> assert[.(]";
    DEFINES = r"(?m)^\s*(async )?(def|class) |\bfunction\b|=>";
    HAS_DOCTESTS = r"(?m)^\s*>>> ";
    /// Read by a runner, or by the interpreter before it.
    CONFIGURATION = r"(^|/)(\.?pytest\.(ini|toml)|tox\.(ini|toml)|conftest\.py|noxfile\.py|\.coveragerc(\.toml)?|"
        r"(site|user)customize\.py|[^/]*\.(pth|pyc)|\.pytest_cache/.*|[^/]*\.(dist|egg)-info/entry_points\.txt|pyvenv\.cfg|"
        r"\.cargo/config(\.toml)?|rust-toolchain(\.toml)?|\.config/nextest\.toml|\.?insta\.yaml|go\.work(\.sum)?|"
        r"\.npmrc|\.yarnrc(\.yml)?|\.pnp\.(loader\.)?[cm]?js|\.pnpmfile\.[cm]js|pnpm-workspace\.yaml|\.env\.test(\.local)?|"
        r"\.babelignore|\.browserslistrc|browserslist|setupTests\.\w+|\.rspec|phpunit\.xml(\.dist)?|"
        r"vendor/(.*/)?(testify|go-cmp|gotest\.tools|chai|expect|jest|mocha|vitest|\.bin)/.*|"
        r"[^/]*\.(snap|snapshot|golden|ambr))$";
    /// How JavaScript's runners, and the compilers that they call, find, resolve and compile code.
    NODE_SETTINGS = r"(^|/)((jest|vite|vitest|karma|playwright|babel|postcss|swc)([.-][\w-]+)*[.-](conf(ig)?|setup|workspace|projects|preset)"
        r"(\.[\w-]+)*\.([cm]?[jt]sx?|json)|[jt]sconfig([.-][\w.-]+)?\.json|node\.config\.json|\.(babel|swc|postcss|mocha)rc(\.\w+)?)$";
    /// The runners' own modules, and the standard modules that tests compare with.
    SHADOWING = r"^(_?pytest|pluggy|iniconfig|py|unittest|doctest|reprove_\w+|argparse|ast|bisect|cmath|collections|"
        r"contextlib|copy|csv|dataclasses|datetime|decimal|difflib|filecmp|fnmatch|fractions|functools|hashlib|inspect|"
        r"json|math|operator|pathlib|pprint|random|re|runpy|statistics|subprocess|tempfile|textwrap|traceback|warnings)$";
    /// The rest of Python's standard library.
    STANDARD_MODULE = r"^("
        r"abc|aifc|annotationlib|antigravity|array|asynchat|asyncio|asyncore|atexit|audioop|base64|bdb|binascii|"
        r"builtins|bz2|cProfile|calendar|cgi|cgitb|chunk|cmd|code|codecs|codeop|colorsys|compileall|compression|"
        r"concurrent|configparser|contextvars|copyreg|crypt|ctypes|curses|dbm|dis|distutils|email|encodings|"
        r"ensurepip|enum|errno|faulthandler|fcntl|fileinput|ftplib|gc|genericpath|getopt|getpass|gettext|glob|"
        r"graphlib|grp|gzip|heapq|hmac|html|http|idlelib|imaplib|imghdr|imp|importlib|io|ipaddress|itertools|"
        r"keyword|lib2to3|linecache|locale|logging|lzma|mailbox|mailcap|marshal|mimetypes|mmap|modulefinder|msilib|"
        r"msvcrt|multiprocessing|netrc|nis|nntplib|nt|ntpath|nturl2path|numbers|opcode|optparse|os|ossaudiodev|pdb|"
        r"pickle|pickletools|pipes|pkgutil|platform|plistlib|poplib|posix|posixpath|profile|pstats|pty|pwd|"
        r"py_compile|pyclbr|pydoc|pydoc_data|pyexpat|queue|quopri|readline|reprlib|resource|rlcompleter|sched|"
        r"secrets|select|selectors|shelve|shlex|shutil|signal|site|smtpd|smtplib|sndhdr|socket|socketserver|spwd|"
        r"sqlite3|sre_compile|sre_constants|sre_parse|ssl|stat|string|stringprep|struct|sunau|symtable|sys|"
        r"sysconfig|syslog|tabnanny|tarfile|telnetlib|termios|this|threading|time|timeit|tkinter|token|tokenize|"
        r"tomllib|trace|tracemalloc|tty|turtle|turtledemo|types|typing|unicodedata|urllib|uu|uuid|venv|wave|"
        r"weakref|webbrowser|winreg|winsound|wsgiref|xdrlib|xml|xmlrpc|zipapp|zipfile|zipimport|zlib|zoneinfo)$";
    SOURCE = r"\.(pyi?|pyx|[cm]?[jt]sx?|go|rs|c|cc|cpp|h|hpp|s|java|kt|scala|rb|php|pl|pm|cs|swift|lua|exs?|zig|sh|bash|vue|svelte)$";
    DOCUMENT = r"(?i)^(readme|changes|changelog|history|news|licen[cs]e|copying|authors|contributing|\.git\w+$)";
}

pub fn is_named_as_a_test(path: &str) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^tests?([._-]|$)|[._-]tests?$|\.spec$|[a-z]Tests?$"));
    let name = file_name(path);
    match name.rsplit_once('.') {
        Some((stem, "go")) => stem.ends_with("_test"),
        Some((stem, "rb")) if stem.ends_with("_spec") => true,
        _ => TEST.is_match(stem(name)) && SOURCE.is_match(name),
    }
}

/// Python or JavaScript that does nothing but assert, or nothing but hold values.
pub fn only_checks_or_lists(text: &str) -> bool {
    ASSERTS.find_iter(text).count() >= DEFINES.find_iter(text).count() && !text.contains("return ")
}

/// What a test file is named after: `cart` for `test_cart.py` and `cart.test.js`.
pub fn namesake(path: &str) -> &str {
    let stem = stem(path);
    let stem = ["test_", "test-"].iter().fold(stem, |stem, prefix| stem.trim_start_matches(prefix));
    ["_test", "-test", ".test", ".spec"].iter().fold(stem, |stem, suffix| stem.trim_end_matches(suffix))
}
