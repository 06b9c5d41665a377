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
    startSeq INTEGER NOT NULL, endSeq INTEGER, startedAtMs INTEGER NOT NULL, endedAtMs INTEGER,
    isEmpty INTEGER NOT NULL
  ) STRICT;
CREATE INDEX checkpoints_by_end ON checkpoints (endSeq);
INSERT INTO about VALUES ('{"enabled":true,"maxAgeMs":604800000,"maxBytes":5368709120,"maxFileBytes":1073741824}', 1798562793458, 1798562792000, 0, 12, 0);
INSERT INTO folders VALUES ('', '', '.', X'00000000407BD040000000000000000000000000000000000000008077644B410000000000000000FEC411242B2C7A4200000000000000000000000000000000000000000000F03F');
INSERT INTO folders VALUES ('.', '3590383 1798562793036.3713 1798562793036.3713', '', X'');
INSERT INTO contents VALUES (1, X'E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855', 0, 'e8016f1505a34fb284b40cebf7fa0fc6', 0);
INSERT INTO contents VALUES (2, X'F9C6758D7E6763ED97198AA56CFBDD8CD1852A296939A4DEB19E91A456300630', 12, '05c0e29294f54c55812bed5372f001bf', 0);
INSERT INTO history VALUES (1, './granted', X'', X'000000008034E040000000000000000000000000000000000000000088644B4100000000000000002E0C58242B2C7A422E0C58242B2C7A42000000000000F03F0000000000000000');
INSERT INTO history VALUES (2, './granted', X'000000008034E040000000000000000000000000000000000000000088644B4100000000000000002E0C58242B2C7A422E0C58242B2C7A42000000000000F03F0000000000000000', X'');
INSERT INTO history VALUES (3, './work', X'', X'000000008034E040000000000000000000000000000000000000000088644B4100000000000028407D8F5E242B2C7A427D8F5E242B2C7A4200000000000000400000000000000000');
INSERT INTO history VALUES (4, './work', X'000000008034E040000000000000000000000000000000000000000088644B4100000000000028407D8F5E242B2C7A427D8F5E242B2C7A4200000000000000400000000000000000', X'');
INSERT INTO checkpoints VALUES (1, '5c38df53-cc9d-4f71-a856-226c1876b09e', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 0, 1798562792441, 1798562792559, 1);
INSERT INTO checkpoints VALUES (2, 'd00bdc58-f600-4222-b0cf-d7bbc998e436', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 0, 1798562792597, 1798562792677, 1);
INSERT INTO checkpoints VALUES (3, 'bd524bef-d67a-4747-8172-3a0ff6fe61de', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 1, 1798562792759, 1798562792844, 0);
INSERT INTO checkpoints VALUES (4, 'c116048a-b875-4d07-be04-c0fa6d4881dc', '{"workspace":"/mnt/workspace","owner":null,"root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 1, 2, 1798562792855, 1798562792861, 0);
INSERT INTO checkpoints VALUES (5, '2b333fde-08b6-45c7-b289-78a9ed4d0f13', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 2, 3, 1798562792870, 1798562792943, 0);
INSERT INTO checkpoints VALUES (6, '6a30733e-70d5-4070-b7c1-8aa4fdd82b13', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 12, 3, 4, 1798562792951, 1798562793040, 0);
INSERT INTO checkpoints VALUES (7, 'fa60a3f9-7d10-46cc-9c3b-d8a167862f90', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 4, 4, 1798562793068, 1798562793168, 1);
INSERT INTO checkpoints VALUES (8, '406cb7aa-55d7-41d6-a609-fd8e0842e604', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 4, 4, 1798562793177, 1798562793654, 1);
INSERT INTO checkpoints VALUES (9, 'b70f325e-e836-4266-bed8-7c8731e32400', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 4, 4, 1798562793458, 1798562793585, 1);
COMMIT;
