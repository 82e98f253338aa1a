-- Schema version 1. The copy index adds the tables `fingerprints` and `bands`. Times are Unix seconds.

-- Every column but id, decision_id and revision is derived from the story's items.
CREATE TABLE stories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    decision_id INTEGER,                  -- the decision in force; NULL while the story is open
    revision INTEGER NOT NULL DEFAULT 0,  -- counts decisions, undos and splits, to detect concurrent ones
    lead_id INTEGER,
    item_count INTEGER,
    last_added_at REAL,
    sort_key REAL                         -- log2 of the priority at time 0: the order never has to be recomputed
);
CREATE INDEX open_stories ON stories (sort_key) WHERE decision_id IS NULL;
CREATE INDEX decided_stories ON stories (sort_key) WHERE decision_id IS NOT NULL;

-- What filters and priorities need, apart from the texts so that it scans quickly.
CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    story_id INTEGER NOT NULL,
    added_at REAL NOT NULL,
    day TEXT NOT NULL,                    -- the publication date if it is unambiguous, else the date of added_at
    outlet TEXT COLLATE NOCASE,
    language TEXT,
    judged_score REAL,
    match_score REAL,                     -- of the best fact-check match
    is_incomplete INTEGER NOT NULL        -- a teaser or a bare headline, which the full text replaces
);
CREATE INDEX items_by_story ON items (story_id, judged_score DESC);
CREATE INDEX matched_items ON items (story_id, match_score DESC) WHERE match_score IS NOT NULL;
CREATE INDEX items_by_outlet ON items (outlet, story_id);
CREATE INDEX items_by_language ON items (language, story_id);
CREATE INDEX items_by_day ON items (day, story_id);

CREATE TABLE contents (
    item_id INTEGER PRIMARY KEY,
    article TEXT NOT NULL,                -- JSON
    score TEXT NOT NULL,                  -- JSON
    headline TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE VIRTUAL TABLE search USING fts5(
    headline, body, content = contents, content_rowid = item_id, tokenize = 'unicode61 remove_diacritics 2'
);
CREATE TRIGGER index_content AFTER INSERT ON contents BEGIN
    INSERT INTO search (rowid, headline, body) VALUES (new.item_id, new.headline, new.body);
END;
CREATE TRIGGER unindex_content AFTER DELETE ON contents BEGIN
    INSERT INTO search (search, rowid, headline, body) VALUES ('delete', old.item_id, old.headline, old.body);
END;

-- Hashes of the URLs and texts that were added. They outlive a pruned item, so that it is not added again.
CREATE TABLE known_keys (key BLOB PRIMARY KEY, item_id INTEGER) WITHOUT ROWID;
-- Keyed by a hash, since a feed's URL may hold credentials.
CREATE TABLE feeds (key BLOB PRIMARY KEY, etag TEXT, last_modified TEXT) WITHOUT ROWID;
-- The encoding of each distinct short text. The version is NULL until the encoders have been available.
CREATE TABLE claims (digest BLOB NOT NULL UNIQUE, version INTEGER, encoding BLOB);
CREATE INDEX claims_by_version ON claims (version);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    story_id INTEGER NOT NULL,
    action TEXT NOT NULL,                 -- decide, conflict (a decision that came second), undo or split
    decision TEXT,
    note TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    created_at REAL NOT NULL,
    previous_id INTEGER                   -- the decision that was in force, which an undo restores
);
CREATE INDEX history_by_story ON history (story_id);
CREATE TRIGGER forbid_history_update BEFORE UPDATE ON history BEGIN
    SELECT raise(ABORT, 'history is append-only');
END;
CREATE TRIGGER forbid_history_delete BEFORE DELETE ON history WHEN old.story_id IN (SELECT id FROM stories) BEGIN
    SELECT raise(ABORT, 'history is append-only');
END;

-- The interface for other programs. Later schema versions keep these columns.
CREATE VIEW queue_items AS SELECT
    items.id,
    items.story_id AS story,
    items.id = stories.lead_id AS is_lead,
    contents.headline AS title,
    contents.body AS text,
    json_extract(contents.article, '$.url') AS url,
    items.outlet,
    json_extract(contents.article, '$.date') AS date,
    items.language,
    items.judged_score AS fake,
    strftime('%Y-%m-%dT%H:%M:%SZ', items.added_at, 'unixepoch') AS added_at,
    history.decision,
    CASE history.decision WHEN 'false' THEN 'fake' WHEN 'misleading' THEN 'fake' WHEN 'true' THEN 'real' END AS label,
    history.note,
    history.reviewer,
    strftime('%Y-%m-%dT%H:%M:%SZ', history.created_at, 'unixepoch') AS decided_at
FROM items
JOIN stories ON stories.id = items.story_id
JOIN contents ON contents.item_id = items.id
LEFT JOIN history ON history.id = stories.decision_id;
