-- The demo's work for SQLite: fill a table, index it, and group it.
CREATE TABLE hits AS
	WITH RECURSIVE event(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM event WHERE id < 50000)
	SELECT id, 'cell-' || (id * 7919 % 1000) AS cell, id * 104729 % 9973 / 10.0 AS energy
	FROM event;
CREATE INDEX by_cell ON hits(cell, energy);
SELECT printf('sqlite3: %s has the most energy, %.1f', cell, sum(energy))
	FROM hits GROUP BY cell ORDER BY sum(energy) DESC LIMIT 1;
