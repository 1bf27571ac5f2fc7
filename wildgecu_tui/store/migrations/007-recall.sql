-- A second index, by the stems of words, so that "dentists" finds "dentist". It also holds what delegates
-- answered, and scripts that are written without spaces. `message_text` still finds an unfinished word.

ALTER TABLE messages ADD COLUMN spaced TEXT; -- see store/words.py, which also provides the function below
UPDATE messages SET spaced = spaced(content)
    WHERE (kind IN ('user', 'assistant') OR kind = 'tool' AND json_array_length(rest, '$.steps'))
    AND spaced(content) IS NOT NULL;

-- All that can be recalled.
CREATE VIEW said AS
    SELECT id, session_id, kind, role, content, rest, coalesce(spaced, content) AS text FROM messages
    WHERE content != ''
    AND (kind IN ('user', 'assistant') OR kind = 'tool' AND json_array_length(rest, '$.steps'));

CREATE VIRTUAL TABLE message_stems USING fts5 (
    text, content = said, content_rowid = id, tokenize = 'porter unicode61 remove_diacritics 2'
);
INSERT INTO message_stems (rowid, text) SELECT id, text FROM said;

CREATE TRIGGER index_stems AFTER INSERT ON messages BEGIN
    INSERT INTO message_stems (rowid, text) SELECT id, text FROM said WHERE id = new.id;
END;
CREATE TRIGGER unindex_stems BEFORE DELETE ON messages BEGIN
    INSERT INTO message_stems (message_stems, rowid, text) SELECT 'delete', id, text FROM said WHERE id = old.id;
END;
