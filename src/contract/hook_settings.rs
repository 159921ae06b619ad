//! Adds the hook to Claude Code's project settings, and leaves the rest of them as they are written.

use indexmap::IndexMap;
use serde_json::{Value, json, value::RawValue};

use crate::claim::{Finding, Reason};

pub const PATH: &str = ".claude/settings.json";
const COMMAND: &str = "reprove hook";
/// Longer than the hook's own limit, since one that is cut off lets the agent stop without a word.
const TIMEOUT_SECONDS: u64 = 600;

type Ordered = IndexMap<String, Box<RawValue>>;

/// None if it is there already.
pub fn with_hook(old: Option<&str>) -> Result<Option<String>, Finding> {
    let add = || {
        let text = old.map(|text| text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty());
        let mut settings: Ordered = serde_json::from_str(text.unwrap_or("{}"))?;
        let mut hooks: IndexMap<String, Vec<Value>> =
            serde_json::from_str(settings.get("hooks").map_or("{}", |own| own.get()))?;
        let mut has_changed = false;
        for event in ["SessionStart", "Stop"] {
            let groups = hooks.entry(event.into()).or_default();
            let commands = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
            if !commands.filter_map(|hook| hook["command"].as_str()).any(|command| command.contains(COMMAND)) {
                groups.push(json!({"hooks": [{"type": "command", "command": COMMAND, "timeout": TIMEOUT_SECONDS}]}));
                has_changed = true;
            }
        }
        settings.insert(
            "hooks".into(),
            RawValue::from_string(serde_json::to_string_pretty(&hooks)?.replace('\n', "\n  "))?,
        );
        serde_json::to_string_pretty(&settings).map(|text| has_changed.then(|| text + "\n"))
    };
    add().map_err(|error| {
        Reason::BadInput.because(format!("Cannot add the hook to {PATH}: {error}. Mend the file, which is unchanged."))
    })
}
