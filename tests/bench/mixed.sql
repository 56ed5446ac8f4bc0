-- SPDX-License-Identifier: GPL-2.0-only
-- Work for a database's parser, planner, B-trees, sorter, triggers, windows and JSON functions.
CREATE TABLE event(id INTEGER PRIMARY KEY, run INTEGER, tag TEXT, hits INTEGER DEFAULT 0);
CREATE TABLE hit(event REFERENCES event, cell TEXT, energy REAL);
CREATE INDEX hit_by_cell ON hit(cell, energy);
CREATE TRIGGER count_hits AFTER INSERT ON hit BEGIN
	UPDATE event SET hits = hits + 1 WHERE id = new.event;
END;

WITH RECURSIVE draw(n, seed) AS (
	SELECT 1, 1 UNION ALL SELECT n + 1, seed * 16807 % 2147483647 FROM draw WHERE n < 100)
INSERT INTO event(id, run, tag)
	SELECT n, seed % 7, json_object('trigger', seed % 5, 'name', hex(seed)) FROM draw;
WITH RECURSIVE draw(n, seed) AS (
	SELECT 1, 2 UNION ALL SELECT n + 1, seed * 16807 % 2147483647 FROM draw WHERE n < 600)
INSERT INTO hit SELECT 1 + seed % 100, printf('cell %x', seed % 257), seed % 9973 / 10.0 FROM draw;

SELECT run, json_extract(tag, '$.trigger') AS fired, count(*), avg(energy), group_concat(cell)
	FROM event JOIN hit ON hit.event = id GROUP BY run, fired ORDER BY 4 DESC;
SELECT cell, rank() OVER (PARTITION BY event ORDER BY energy) FROM hit WHERE cell LIKE '%a%';
DELETE FROM hit WHERE energy < (SELECT avg(energy) FROM hit AS other WHERE other.cell = hit.cell);
