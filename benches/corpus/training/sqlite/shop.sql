CREATE TABLE sensor(code TEXT PRIMARY KEY, site TEXT, height REAL) WITHOUT ROWID;
CREATE TABLE reading(sensor TEXT, day INTEGER, value REAL, UNIQUE(sensor, day));
CREATE TABLE alarm(sensor TEXT, day INTEGER);
CREATE TRIGGER too_high AFTER INSERT ON reading WHEN new.value > 97
  BEGIN INSERT INTO alarm VALUES (new.sensor, new.day); END;
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 399)
  INSERT INTO sensor SELECT 's' || i, char(65 + i % 26) || '-site', i * 37 % 900 / 3.0 FROM n;
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 119999)
  INSERT INTO reading SELECT 's' || (i * 7919 % 400), i / 500, i * 104729 % 10007 / 100.0 FROM n WHERE true
  ON CONFLICT DO UPDATE SET value = max(value, excluded.value);
SELECT site, round(avg(value), 3) FROM reading JOIN sensor ON code = sensor GROUP BY site HAVING count(*) > 9 LIMIT 4;
SELECT count(*) FROM reading AS a WHERE value > (SELECT value FROM reading WHERE sensor = a.sensor AND day = a.day - 1);
SELECT day, group_concat(sensor) FROM alarm WHERE day BETWEEN 10 AND 12 GROUP BY day;
SELECT upper(substr(sensor, 1, 3)), value FROM reading ORDER BY value DESC, day LIMIT 3 OFFSET 40000;
SELECT count(*) FROM (SELECT sensor, day FROM reading EXCEPT SELECT sensor, day FROM alarm);
