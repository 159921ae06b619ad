//! With the `fuzz` feature, the binary fuzzes the parser that `FUZZ_TARGET` names. See `scripts/check fuzz`.

use std::{env, sync::LazyLock};

use crate::{
    bundle::Bundle,
    config::Policies,
    model::{
        claim::{Claims, Request, RunRecord, Suite},
        policy::Caller,
    },
    protocol::{Frame, Order, Reply},
    render::bundle::Format,
    runners::Collector,
    secrets, snapshot,
    trace::{Invariants, read_lines},
};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match env::var("FUZZ_TARGET").as_deref() {
    Ok("request") => request,
    Ok("archive") => archive,
    Ok("frame") => frame,
    Ok("results") => results,
    Ok("bundle") => bundle,
    Ok("trace") => trace,
    _ => panic!("set FUZZ_TARGET to request, archive, frame, results, bundle or trace"),
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));

fn request(data: &[u8]) {
    static POLICIES: LazyLock<Policies> = LazyLock::new(|| Policies::load(&Default::default()).expect("built in"));
    let Ok(request) = Request::parse(data) else { return };
    let record = RunRecord::parse(&request.run).unwrap_or_default();
    let _ = Claims::parse(&request.claims).map(|claims| claims.gating_errors(&record, false));
    let _ = Suite::parse(&request.suite).map(|suite| (suite.paths(), suite.gating_errors(Some(&record.run_id))));
    if let Ok(policy) = POLICIES.get(request.options.policy.as_deref(), &Caller { uid: 1, groups: Vec::new() }) {
        let longest = policy.rules.limits.timeout_seconds;
        assert!(!policy.admit(&request.options).is_ok_and(|effective| effective.limits.timeout_seconds > longest));
        for recorded in &record.commands {
            let _ = policy.admit_command(&recorded.command);
        }
    }
}

fn archive(data: &[u8]) {
    // Without right checksums, no change to a header would get past the first check.
    let mut data = data.to_vec();
    for block in data.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    let Ok((_, snapshot)) = snapshot::receive(data.as_slice(), &Default::default()) else { return };
    for tree in snapshot.base.iter().chain(&snapshot.hidden).chain([&snapshot.candidate]) {
        for (path, entry) in tree.iter() {
            assert!(path.names().all(|name| !matches!(name, b"" | b"." | b".." | b".git")));
            assert!(entry.length() < data.len() as u64 && path.folders().all(|folder| tree.get(folder).is_none()));
            let _ = tree.resolve(path);
        }
    }
}

fn frame(data: &[u8]) {
    fn survives<F: Frame + PartialEq + std::fmt::Debug>(data: &[u8]) {
        if let Ok(frame) = F::decode(data) {
            assert_eq!(F::decode(&frame.encode()[4..]).ok(), Some(frame));
        }
    }
    survives::<Order>(data);
    survives::<Reply>(data);
}

fn results(data: &[u8]) {
    let [mut records, mut junit] = [(); 2].map(|()| Collector::default());
    data.chunks(61).for_each(|piece| records.feed(piece));
    junit.feed_junit(data);
    for found in [records.finish(), junit.finish()] {
        let masked: crate::model::run::TestResults =
            serde_json::from_str(&secrets::mask_json(&found)).expect("still JSON");
        assert_eq!((masked.results.len(), masked.counts), (found.results.len(), found.counts));
    }
}

/// The evidence alone: no change would get past the envelope's digest.
fn bundle(data: &[u8]) {
    let _ = crate::bundle::open(data);
    let Ok(bundle) = serde_json::from_slice::<Bundle>(data) else { return };
    let _ = (bundle.check(), [Format::Sarif, Format::Markdown, Format::Html].map(|format| bundle.render(format)));
    roxmltree::Document::parse(&bundle.render(Format::Junit)).expect("still XML");
}

/// Invariants, a NUL, and events.
fn trace(data: &[u8]) {
    let (mut parts, mut events) = (data.splitn(2, |byte| *byte == 0), Vec::new());
    let invariants = Invariants::from_yaml(parts.next().unwrap_or_default());
    let _ = read_lines(parts.next().unwrap_or_default(), |event| events.push(event));
    let _ = invariants.map(|invariants| invariants.check(&events));
}
