//! Edits the lists of known failures in a contract, and leaves the rest of its text alone.

use std::collections::BTreeMap;

use toml_edit::{DocumentMut, Item};

use crate::model::Error;

/// `lists` has each check's failures, with their causes.
pub fn written_into(contract: &str, lists: &BTreeMap<String, BTreeMap<String, String>>) -> Result<String, Error> {
    let unusable =
        |problem: &dyn std::fmt::Display| Error::bad_configuration(format!("Cannot edit reprove.toml: {problem}."));
    let mut document: DocumentMut = contract.parse().map_err(|error| unusable(&error))?;
    for (name, known) in lists {
        let check = document["checks"][name].as_table_like_mut().ok_or_else(|| unusable(&"a check is not a table"))?;
        if known.is_empty() {
            check.remove("known_failures");
            continue;
        }
        let list = check.entry("known_failures").or_insert(toml_edit::table());
        let list = list.as_table_like_mut().ok_or_else(|| unusable(&"`known_failures` is not a table"))?;
        let gone: Vec<_> = list.iter().map(|(id, _)| id.to_owned()).filter(|id| !known.contains_key(id)).collect();
        for id in gone {
            list.remove(&id);
        }
        for (id, cause) in known {
            list.entry(id).or_insert(Item::from(cause));
        }
    }
    let text = document.to_string().replace("\r\n", "\n");
    Ok(if contract.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::contract::Contract;

    #[test]
    fn any_form_of_contract_keeps_its_comments_and_gets_the_list() {
        let known = BTreeMap::from([("t.py::a[\"x\"\n]".to_owned(), "It's \"broken\"".to_owned())]);
        for text in [
            "# Ours.\r\nversion = 1\r\n[checks.a]\r\ncommand = 'c'\r\n[scope]\r\nforbidden = ['b']\r\n",
            "version = 1 # Ours.\nchecks.a.command = 'c'\n",
            "# Ours.\nversion = 1\n[checks]\na = { command = 'c', known_failures = { old = '' } }\n",
        ] {
            let written = written_into(text, &[("a".into(), known.clone())].into()).unwrap();
            assert_eq!(Contract::parse(written.as_bytes()).unwrap().checks["a"].known_failures, known, "{written}");
            assert!(written.contains("# Ours.") && written.contains('\r') == text.contains('\r'), "{written}");
        }
    }
}
