//! Adds the hook to Claude Code's project settings, and leaves the rest of them as they are written.

use indexmap::IndexMap;
use serde_json::{Value, json, value::RawValue};

use crate::{input, model::Error};

pub const PATH: &str = ".claude/settings.json";
const COMMAND: &str = "reprove hook";
/// Longer than the hook's own limit, since one that is cut off lets the agent stop without a word.
const TIMEOUT_SECONDS: u64 = 600;

type Ordered = IndexMap<String, Box<RawValue>>;

/// None if it is there already.
pub fn with_hook(old: Option<&str>) -> Result<Option<String>, Error> {
    let add = || -> Result<_, Box<dyn std::error::Error>> {
        let text = old.map(|text| text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty());
        let mut settings: Ordered = input::from_json(text.unwrap_or("{}"))?;
        let mut hooks: IndexMap<String, Vec<Value>> =
            input::from_json(settings.get("hooks").map_or("{}", |own| own.get()))
                .map_err(|problem| format!("in `hooks`, {problem}"))?;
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
        let text = serde_json::to_string_pretty(&settings)?;
        Ok(has_changed.then(|| text + "\n"))
    };
    add().map_err(|error| {
        Error::bad_input(format!("Cannot add the hook to {PATH}: {error}. Mend the file, which is unchanged."))
    })
}
