-- One row for each accepted request. Times are milliseconds since 1970.
CREATE TABLE verifications (
    -- The order of arrival. It would tell a caller how many others have asked, so it is never shown.
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    uid INTEGER NOT NULL,
    groups TEXT NOT NULL,
    mode TEXT NOT NULL,
    idempotency_key TEXT,
    fingerprint TEXT NOT NULL,
    run_id TEXT NOT NULL,
    command TEXT,
    policy TEXT,
    accepted_at INTEGER NOT NULL,
    -- The process that will finish it, and its file in uploads/. Null once it is finished.
    owner INTEGER,
    upload TEXT,
    is_running INTEGER NOT NULL DEFAULT 0,
    starts INTEGER NOT NULL DEFAULT 0,
    finished_at INTEGER,
    finding TEXT,
    -- Where the report's line starts in its file in results/. Null if it ended with a finding alone.
    report_at INTEGER,
    bytes INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX verifications_by_caller ON verifications (uid, number);
CREATE UNIQUE INDEX verifications_by_key ON verifications (uid, mode, idempotency_key)
    WHERE idempotency_key IS NOT NULL;
CREATE INDEX verifications_unfinished ON verifications (owner) WHERE owner IS NOT NULL;
CREATE INDEX verifications_by_age ON verifications (uid, finished_at) WHERE finished_at IS NOT NULL;

-- Kept by triggers, so that admitting a request never sums a caller's history.
CREATE TABLE usage (uid INTEGER PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;

CREATE TRIGGER usage_grows AFTER UPDATE OF bytes ON verifications BEGIN
    INSERT INTO usage VALUES (new.uid, new.bytes - old.bytes) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER usage_shrinks AFTER DELETE ON verifications BEGIN
    UPDATE usage SET bytes = bytes - old.bytes WHERE uid = old.uid;
END;

CREATE TABLE petitions (
    verification TEXT NOT NULL REFERENCES verifications (id) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    uid INTEGER NOT NULL,
    mode TEXT NOT NULL,
    policy TEXT NOT NULL,
    candidate TEXT NOT NULL,
    base_commit TEXT,
    candidate_commit TEXT,
    petition TEXT NOT NULL,
    approval TEXT,
    UNIQUE (verification, digest)
) STRICT;

CREATE INDEX petitions_by_candidate ON petitions (uid, candidate);
CREATE INDEX petitions_granted ON petitions (uid) WHERE approval IS NOT NULL;
CREATE INDEX petitions_waiting ON petitions (policy) WHERE approval IS NULL;
