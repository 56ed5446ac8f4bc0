-- SPDX-License-Identifier: GPL-2.0-only
-- A mixed load for SQLite: inserts, indexes, joins, windows, JSON and full-text search.
CREATE TABLE events(id INTEGER PRIMARY KEY, run INTEGER, energy REAL, note TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 60000)
INSERT INTO events
SELECT n, n * 7919 % 500, sqrt(n) * 1.5, printf('track %x hit %d', n * 2654435761 % 65536, n % 97)
FROM counter;
CREATE INDEX by_run ON events(run, energy);
SELECT count(*) FROM events a JOIN events b ON a.run = b.run AND b.energy BETWEEN a.energy AND a.energy + 9;
SELECT max(total) FROM (SELECT sum(energy) OVER (PARTITION BY run ORDER BY note) total FROM events);
SELECT sum(json_extract(json_object('e', energy, 'n', note), '$.e')) FROM events;
CREATE VIRTUAL TABLE notes USING fts5(note);
INSERT INTO notes SELECT note FROM events;
SELECT count(*) FROM notes WHERE notes MATCH 'hit AND a*';
UPDATE events SET note = upper(note) WHERE run % 3 = 0;
DELETE FROM events WHERE note LIKE '%7%';
VACUUM;
