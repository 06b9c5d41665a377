PRAGMA auto_vacuum = 2;
PRAGMA journal_mode = wal;
PRAGMA application_id = 0;
PRAGMA user_version = 1;
BEGIN;
CREATE TABLE about (
    limits TEXT NOT NULL, usedAtMs INTEGER NOT NULL, sweptAtMs INTEGER NOT NULL,
    indexedBytes INTEGER NOT NULL, storedBytes INTEGER NOT NULL, sweptBytes INTEGER NOT NULL
  ) STRICT;
CREATE TABLE folders (
    path TEXT PRIMARY KEY, stamp TEXT NOT NULL, names TEXT NOT NULL, versions BLOB NOT NULL
  ) STRICT;
CREATE TABLE contents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, hash BLOB NOT NULL UNIQUE, size INTEGER NOT NULL,
    pack TEXT NOT NULL, start INTEGER NOT NULL
  ) STRICT;
CREATE INDEX contents_by_pack ON contents (pack);
CREATE TABLE history (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, before BLOB NOT NULL, after BLOB NOT NULL
  ) STRICT;
CREATE TABLE checkpoints (
    place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, indexedBytes INTEGER NOT NULL,
    startSeq INTEGER NOT NULL, endSeq INTEGER, startedAtMs INTEGER NOT NULL, endedAtMs INTEGER
  ) STRICT;
CREATE INDEX checkpoints_by_end ON checkpoints (endSeq);
INSERT INTO about VALUES ('{"enabled":true,"maxAgeMs":604800000,"maxBytes":5368709120,"maxFileBytes":1073741824}', 1798562022117, 1798562020000, 0, 12, 0);
INSERT INTO folders VALUES ('', '', '.', X'00000000407BD040000000000000000000000000000000000000000001204C410000000000000000000000000000000000000000000000000000000000000000000000000000F03F');
INSERT INTO folders VALUES ('.', '3686402 1798562021678.9766 1798562021678.9766', '', X'');
INSERT INTO contents VALUES (1, X'E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855', 0, 'c450b5c202584ad2b076ad9170b80489', 0);
INSERT INTO contents VALUES (2, X'F9C6758D7E6763ED97198AA56CFBDD8CD1852A296939A4DEB19E91A456300630', 12, 'd88319518f66433397e6682919814e2b', 0);
INSERT INTO history VALUES (1, './granted', X'', X'000000008034E040000000000000000000000000000000000000008011204C410000000000000000EB8402682A2C7A42EB8402682A2C7A42000000000000F03F0000000000000000');
INSERT INTO history VALUES (2, './granted', X'000000008034E040000000000000000000000000000000000000008011204C410000000000000000EB8402682A2C7A42EB8402682A2C7A42000000000000F03F0000000000000000', X'');
INSERT INTO history VALUES (3, './work', X'', X'000000008034E040000000000000000000000000000000000000008011204C410000000000002840DC920B682A2C7A42DC920B682A2C7A4200000000000000400000000000000000');
INSERT INTO history VALUES (4, './work', X'000000008034E040000000000000000000000000000000000000008011204C410000000000002840DC920B682A2C7A42DC920B682A2C7A4200000000000000400000000000000000', X'');
INSERT INTO checkpoints VALUES (1, '577ea046-e530-42d4-8c4f-a9e3a77ae6f2', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 0, 0, 1798562020910, 1798562021099);
INSERT INTO checkpoints VALUES (2, 'bb4189cb-529c-4c98-99c7-f8f4429b7735', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 0, 0, 1798562021153, 1798562021242);
INSERT INTO checkpoints VALUES (3, 'cdd72fef-dd9b-4fe9-b18f-ca478ed4fdd0', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 0, 1, 1798562021308, 1798562021428);
INSERT INTO checkpoints VALUES (4, '2dfb3098-1442-471a-b02f-15d12c8fe8a8', '{"workspace":"/mnt/workspace","owner":null,"root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 1, 2, 1798562021441, 1798562021455);
INSERT INTO checkpoints VALUES (5, 'b0e46d4e-b35b-4486-8edb-b561cc552f02', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 2, 3, 1798562021475, 1798562021570);
INSERT INTO checkpoints VALUES (6, 'a381c85c-bb9b-497f-a820-ae911df8231f', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 12, 3, 4, 1798562021584, 1798562021684);
INSERT INTO checkpoints VALUES (7, '00b8ad7b-4430-46fd-a268-5131a791b398', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 4, 4, 1798562021724, 1798562021865);
INSERT INTO checkpoints VALUES (8, '26eed071-1a78-4c78-9105-eb13f63177dd', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 4, 4, 1798562021874, 1798562022315);
INSERT INTO checkpoints VALUES (9, '800a88ad-219f-4deb-87d1-6b358562f3ac', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 4, 4, 1798562022117, 1798562022239);
COMMIT;
