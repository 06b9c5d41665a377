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
CREATE TABLE history (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, before BLOB NOT NULL, after BLOB NOT NULL
  ) STRICT;
CREATE TABLE checkpoints (
    place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, indexedBytes INTEGER NOT NULL,
    startSeq INTEGER NOT NULL, endSeq INTEGER, startedAtMs INTEGER NOT NULL, endedAtMs INTEGER,
    isEmpty INTEGER NOT NULL
  ) STRICT;
CREATE INDEX checkpoints_by_end ON checkpoints (endSeq);
INSERT INTO about VALUES ('{"enabled":true,"maxAgeMs":604800000,"maxBytes":5368709120,"maxFileBytes":1073741824}', 1798563573362, 1798563572000, 0, 12, 0);
INSERT INTO folders VALUES ('', '', '.', X'00000000407BD040000000000000000000000000000000000000008008904B41000000000000000011457EE22B2C7A4200000000000000000000000000000000000000000000F03F');
INSERT INTO folders VALUES ('.', '3612689 1798563572933.413 1798563572933.413', '', X'');
INSERT INTO contents VALUES (1, X'E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855', 0, '117ad575f28d4f749b767b74ed437700', 0);
INSERT INTO contents VALUES (2, X'F9C6758D7E6763ED97198AA56CFBDD8CD1852A296939A4DEB19E91A456300630', 12, '490292c43ba5443abc73994f55c51046', 0);
INSERT INTO history VALUES (1, './granted', X'', X'000000008034E04000000000000000000000000000000000000000802F904B41000000000000000003E4BFE22B2C7A4203E4BFE22B2C7A42000000000000F03F0000000000000000');
INSERT INTO history VALUES (2, './granted', X'000000008034E04000000000000000000000000000000000000000802F904B41000000000000000003E4BFE22B2C7A4203E4BFE22B2C7A42000000000000F03F0000000000000000', X'');
INSERT INTO history VALUES (3, './work', X'', X'000000008034E04000000000000000000000000000000000000000802F904B41000000000000284034D0C6E22B2C7A4234D0C6E22B2C7A4200000000000000400000000000000000');
INSERT INTO history VALUES (4, './work', X'000000008034E04000000000000000000000000000000000000000802F904B41000000000000284034D0C6E22B2C7A4234D0C6E22B2C7A4200000000000000400000000000000000', X'');
INSERT INTO checkpoints VALUES (1, '0bc2e192-e6e2-4deb-adc4-d6303c61e209', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 0, 1798563572369, 1798563572505, 1);
INSERT INTO checkpoints VALUES (2, '72f91e9f-2349-42f9-b608-94d9e2378f98', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 0, 1798563572546, 1798563572621, 1);
INSERT INTO checkpoints VALUES (3, 'da65e72a-f45e-427d-8d9e-a20c591c5a69', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 1, 1798563572670, 1798563572745, 0);
INSERT INTO checkpoints VALUES (4, '48e344e6-23d2-4043-a77a-10882b9b19c5', '{"workspace":"/mnt/workspace","owner":null,"root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 1, 2, 1798563572758, 1798563572779, 0);
INSERT INTO checkpoints VALUES (5, '45ec81c0-45e1-4de4-a098-2e40021e4ab9', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 2, 3, 1798563572786, 1798563572850, 0);
INSERT INTO checkpoints VALUES (6, 'd295ed67-0af1-408b-ab5f-f35d21695a9a', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 12, 3, 4, 1798563572859, 1798563572937, 0);
INSERT INTO checkpoints VALUES (7, 'f891387e-ff18-4861-8eb5-8f5f29e4893b', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 4, 4, 1798563572964, 1798563573085, 1);
INSERT INTO checkpoints VALUES (8, 'e20b77b7-f153-4e4a-b39f-9ad550ae4c7d', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 4, 4, 1798563573092, 1798563573552, 1);
INSERT INTO checkpoints VALUES (9, '63eaacb1-cfd3-4590-89a2-f63cf374a6a1', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 4, 4, 1798563573362, 1798563573485, 1);
COMMIT;
