-- Words in braces are spelt differently by SQLite and PostgreSQL. Times are microseconds of Unix time.

-- Single numbers: `format`, `sealing_key`, `version` and `entries`. A row named `moved` marks a
-- database that another has replaced.
CREATE TABLE counters (
    name {text} PRIMARY KEY,
    value BIGINT NOT NULL
) {clustered};
INSERT INTO counters VALUES ('format', 0), ('sealing_key', 0), ('version', 0), ('entries', 0);

-- The keys that some record may be sealed with.
CREATE TABLE sealing_keys (id {integer} PRIMARY KEY);

CREATE TABLE scopes (
    scope {text} PRIMARY KEY,
    version BIGINT NOT NULL
) {clustered};
CREATE INDEX scopes_by_version ON scopes (version);

CREATE TABLE records (
    scope {text} NOT NULL,
    kind {text} NOT NULL,
    name {text} NOT NULL,
    revision BIGINT NOT NULL,
    created BIGINT NOT NULL,
    tag {text},
    user_name {text},
    due BIGINT,
    expires BIGINT,
    sealing_key BIGINT NOT NULL,
    body {bytes} NOT NULL,
    PRIMARY KEY (scope, kind, name)
);
CREATE INDEX records_by_age ON records (scope, kind, created, name);
CREATE INDEX records_by_tag ON records (scope, kind, tag, created, name) WHERE tag IS NOT NULL;
CREATE INDEX records_by_user ON records (scope, user_name, kind, created, name)
    WHERE user_name IS NOT NULL;
CREATE INDEX records_by_due ON records (kind, due) WHERE due IS NOT NULL;
CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;

-- Not clustered, and keyed by holder first, so that the leases in use share a few pages.
CREATE TABLE leases (
    workspace {text} NOT NULL,
    period BIGINT NOT NULL,
    holder {text} NOT NULL,
    granted BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    closed BIGINT NOT NULL,
    PRIMARY KEY (holder, period, workspace)
);
CREATE INDEX leases_of_workspace ON leases (workspace, period, holder);
CREATE INDEX leases_open ON leases (closed) WHERE closed = 0;

-- The last batch that each process has posted, so that none is posted twice.
CREATE TABLE writers (
    id {integer} PRIMARY KEY,
    batch BIGINT NOT NULL,
    seen BIGINT NOT NULL
);

-- Entries that are committed and charged, and not yet numbered or indexed.
CREATE TABLE ledger_inbox (
    id {serial} PRIMARY KEY,
    lines {bytes} NOT NULL
);

-- Consecutive entries of one workspace and day. `id` is the number of the first.
CREATE TABLE ledger_blocks (
    id {integer} PRIMARY KEY,
    workspace {text} NOT NULL,
    lines {bytes} NOT NULL
);

-- Ranges of entry numbers. Both indexes lead with the part, so filing touches only their ends.
CREATE TABLE ledger_parts (
    part {integer} PRIMARY KEY,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL
);

-- What a block holds of one term (a tool, a user, both or neither) and outcome. A block that is
-- not indexed by those has only the term 1.
CREATE TABLE ledger_terms (
    part BIGINT NOT NULL,
    term BIGINT NOT NULL,
    workspace {text} NOT NULL,
    block BIGINT NOT NULL,
    outcome {text} NOT NULL,
    entries BIGINT NOT NULL,
    credits BIGINT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (part, term, workspace, block, outcome)
) {clustered};

-- From the highest bits down: a part, a hash of a call's id, and a block's place in the part.
CREATE TABLE ledger_calls (packed {integer} PRIMARY KEY);

-- The day leads, so filing touches only the end, however many workspaces it is for.
CREATE TABLE ledger_days (
    day BIGINT NOT NULL,
    workspace {text} NOT NULL,
    outcome {text} NOT NULL,
    entries BIGINT NOT NULL,
    credits BIGINT NOT NULL,
    PRIMARY KEY (day, workspace, outcome)
) {clustered};
