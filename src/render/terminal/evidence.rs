//! What was found in a bundle or a trace.

use super::{Page, style_of};
use crate::{
    bundle::Verified,
    model::{Status, report::Head},
    trace::Checked,
};

pub fn verified(verified: &Verified) -> String {
    let mut page = Page::headed(&verified.head);
    page.blank();
    page.fact(
        "Bundle",
        if verified.judged_again { "intact, and judged again" } else { "intact, and not judged again" },
    );
    let signer = verified.signer.as_ref().map_or("not signed".into(), |key| format!("signed by the key {key:.16}"));
    page.fact("Origin", &format!("{}: {signer}", if verified.origin_proven { "proven" } else { "unproven" }));
    for (label, tree) in [("Candidate", &verified.candidate), ("Base", &verified.base)] {
        let Some(tree) = tree else { continue };
        let stored = tree.stored.as_ref().map(|stored| format!(", which git stores as {}", stored.git_tree));
        page.fact(label, &format!("git tree {}{}", tree.git_tree, stored.unwrap_or_default()));
    }
    for command in &verified.commands {
        page.fact("Command", command);
    }
    if let Some(image) = &verified.image {
        page.fact("Image", image);
    }
    if let Some(policy) = &verified.policy {
        page.fact("Policy", policy);
    }
    for digest in &verified.trace_digests {
        page.fact("Trace", digest);
    }
    if let Some(is_so) = &verified.reproduced {
        page.fact("Reproduced", if *is_so { "yes" } else { "no" });
    }
    page.limits(&verified.not_proven);
    page.finish()
}

pub fn invariants(head: &Head, checked: &Checked) -> String {
    let mut page = Page::headed(head);
    page.blank();
    for held in &checked.results {
        let (status, mark) =
            if held.ok { (Status::Supported, "  holds   ") } else { (Status::Unsupported, "  broken  ") };
        page.styled(&style_of(status), mark, &held.to_string());
    }
    page.finish()
}
