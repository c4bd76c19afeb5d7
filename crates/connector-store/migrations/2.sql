-- A replica of format 1 checks the format only when it starts. Its version poll and its commits
-- both read `scopes`, so the new name stops it. It can still post to `ledger_inbox`, so the entries
-- of its calls in flight are kept.
ALTER TABLE scopes RENAME TO scope_versions;

-- Every version that a scope has had. One that is missing here was lost in a failover.
CREATE TABLE versions (version {integer} PRIMARY KEY);
INSERT INTO versions SELECT DISTINCT version FROM scope_versions;

-- Counts one user's held calls without reading their finished ones, or other users'.
CREATE INDEX records_by_tag_and_user ON records (scope, kind, tag, user_name, created, name)
    WHERE tag IS NOT NULL AND user_name IS NOT NULL;

-- `ledger_blocks` is dropped once its entries have been copied to `ledger_entries`.
DROP TABLE ledger_parts;
DROP TABLE ledger_terms;
DROP TABLE ledger_calls;
DROP TABLE ledger_days;

-- Hosts read this table and the next two: see docs/operations.md.
CREATE TABLE ledger_entries (
    id {integer} PRIMARY KEY,
    version BIGINT NOT NULL,
    workspace {text} NOT NULL,
    at BIGINT NOT NULL,
    outcome {text} NOT NULL,
    caller {text} NOT NULL,
    user_name {text},
    call_id {text},
    tool {text},
    class {text},
    gate {text},
    confirmed_by {text},
    duration_micros BIGINT NOT NULL,
    credits BIGINT NOT NULL,
    detail {text}
);
CREATE INDEX ledger_entries_by_workspace ON ledger_entries (workspace, id);
-- Call ids are random, so a plain index on them would write a page for each entry. This one grows
-- only at its end, and a search probes it once for each 4,096 entries.
CREATE INDEX ledger_entries_by_call ON ledger_entries ((id / 4096), call_id);

-- Totals by UTC day, with the range of ids and times that each one covers. The day leads the key,
-- so the rows that are being added to share a few pages.
CREATE TABLE ledger_days (
    day {text} NOT NULL,
    workspace {text} NOT NULL,
    outcome {text} NOT NULL,
    entries BIGINT NOT NULL,
    credits BIGINT NOT NULL,
    first_id BIGINT NOT NULL,
    last_id BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (day, workspace, outcome)
) {clustered};
CREATE INDEX ledger_days_by_workspace ON ledger_days (workspace, day);

-- The same, split by user and tool. The empty text stands for none.
CREATE TABLE ledger_totals (
    day {text} NOT NULL,
    workspace {text} NOT NULL,
    outcome {text} NOT NULL,
    user_name {text} NOT NULL,
    tool {text} NOT NULL,
    entries BIGINT NOT NULL,
    credits BIGINT NOT NULL,
    first_id BIGINT NOT NULL,
    last_id BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (day, workspace, outcome, user_name, tool)
) {clustered};
CREATE INDEX ledger_totals_by_user ON ledger_totals (user_name, workspace, day);
CREATE INDEX ledger_totals_by_tool ON ledger_totals (tool, workspace, day);

-- Lines that could not be decoded, kept for whoever wants to repair them.
CREATE TABLE ledger_damaged (
    id {integer} PRIMARY KEY,
    lines {bytes} NOT NULL
);
