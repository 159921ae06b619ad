-- Where the record's line starts in the result's file, after the report's. Null for a result that has none.
ALTER TABLE verifications ADD COLUMN record_at INTEGER;
