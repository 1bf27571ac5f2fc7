-- The text of a reply that is still streaming. It goes when the reply is stored.
CREATE TABLE reply_pieces (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    role TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX pieces_by_session ON reply_pieces (session_id);
CREATE TRIGGER finish_reply AFTER INSERT ON messages WHEN new.kind IN ('user', 'assistant') BEGIN
    DELETE FROM reply_pieces WHERE session_id = new.session_id;
END;
