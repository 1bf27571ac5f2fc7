-- How hard the session's models think, as /effort chose. Empty leaves it to the config.
ALTER TABLE sessions ADD COLUMN effort TEXT NOT NULL DEFAULT '';
