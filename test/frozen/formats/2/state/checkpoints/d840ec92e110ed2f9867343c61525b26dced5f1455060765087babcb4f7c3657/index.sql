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
CREATE TABLE packs (name TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
CREATE TABLE history (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, before BLOB NOT NULL, after BLOB NOT NULL
  ) STRICT;
CREATE TABLE checkpoints (
    place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, indexedBytes INTEGER NOT NULL,
    startSeq INTEGER NOT NULL, endSeq INTEGER, startedAtMs INTEGER NOT NULL, endedAtMs INTEGER,
    isEmpty INTEGER NOT NULL
  ) STRICT;
CREATE INDEX checkpoints_by_end ON checkpoints (endSeq);
CREATE TABLE accepted (
    path TEXT PRIMARY KEY, protection TEXT NOT NULL, identity TEXT NOT NULL, stamp TEXT NOT NULL,
    digest TEXT NOT NULL, isMade INTEGER NOT NULL, anchor TEXT NOT NULL, mode INTEGER, bytes BLOB
  ) STRICT;
CREATE TABLE held (
    root TEXT NOT NULL, id TEXT NOT NULL, workspace TEXT NOT NULL, owner TEXT, heldAtMs INTEGER NOT NULL,
    path TEXT NOT NULL, merge TEXT NOT NULL, beforeMode INTEGER, beforeBytes BLOB, mode INTEGER, bytes BLOB,
    aside TEXT, earlier BLOB, wasStaged INTEGER NOT NULL, UNIQUE (path, id)
  ) STRICT;
CREATE TABLE guards (id TEXT PRIMARY KEY, root TEXT NOT NULL, guard TEXT NOT NULL) STRICT;
CREATE TABLE facts (kind TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (kind, key)) STRICT, WITHOUT ROWID;
INSERT INTO about VALUES ('{"enabled":true,"maxAgeMs":604800000,"maxBytes":5368709120,"maxFileBytes":1073741824}', 1798770849000, 1798770849589, 0, 12, 0);
INSERT INTO folders VALUES ('', '', '.', X'00000000407BD040000000000000000000000000000000000000000019904541000000000000004000000000000000005D33188FF12C7A4200000000000000000000000000000000000000000000F03F');
INSERT INTO folders VALUES ('.', '2826290 1798770850464.6587 1798770850464.6587', 'covered', X'000000008034E040000000000000000000000000000000000000008010914541000000000000F03F00000000000000005D73908FF12C7A425D73908FF12C7A42000000000000F03F000000000000F03F');
INSERT INTO contents VALUES (1, X'E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855', 0, 'e738eaf528a543d0a3251149ee1d3a0e', 0);
INSERT INTO contents VALUES (2, X'F9C6758D7E6763ED97198AA56CFBDD8CD1852A296939A4DEB19E91A456300630', 12, '25b410f0ffc143aba0d8a48d92ef0d93', 0);
INSERT INTO packs VALUES ('e738eaf528a543d0a3251149ee1d3a0e', X'');
INSERT INTO packs VALUES ('25b410f0ffc143aba0d8a48d92ef0d93', X'66726F7A656E20776F726B0A');
INSERT INTO history VALUES (1, './granted', X'', X'000000008034E040000000000000000000000000000000000000000001914541000000000000F03F000000000000000017FA8A8FF12C7A4217FA8A8FF12C7A42000000000000F03F0000000000000000');
INSERT INTO history VALUES (2, './granted', X'000000008034E040000000000000000000000000000000000000000001914541000000000000F03F000000000000000017FA8A8FF12C7A4217FA8A8FF12C7A42000000000000F03F0000000000000000', X'');
INSERT INTO history VALUES (3, './covered', X'', X'000000008034E040000000000000000000000000000000000000008010914541000000000000F03F00000000000000005D73908FF12C7A425D73908FF12C7A42000000000000F03F0000000000000000');
INSERT INTO history VALUES (4, './work', X'', X'000000008034E0400000000000000000000000000000000000000000F09C4541000000000000F03F0000000000002840E016A68FF12C7A42E016A68FF12C7A420000000000000040000000000000F03F');
INSERT INTO history VALUES (5, './work', X'000000008034E0400000000000000000000000000000000000000000F09C4541000000000000F03F0000000000002840E016A68FF12C7A42E016A68FF12C7A420000000000000040000000000000F03F', X'');
INSERT INTO checkpoints VALUES (1, '9a5b39a1-df08-48fc-bc95-2537a98c44cb', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 0, 1798770849688, 1798770849713, 1);
INSERT INTO checkpoints VALUES (2, 'b78d27f5-1bad-4e6d-951f-58ca89ea448e', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 0, 1, 1798770849847, 1798770849991, 0);
INSERT INTO checkpoints VALUES (3, '7cbe2126-3c89-4927-89f6-33ea268db444', '{"workspace":"/mnt/workspace","owner":null,"root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 1, 2, 1798770850013, 1798770850021, 0);
INSERT INTO checkpoints VALUES (4, '286d56b2-daae-46c5-b7a4-1f0a11166986', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 2, 3, 1798770850047, 1798770850066, 0);
INSERT INTO checkpoints VALUES (5, 'b98b6b0e-ede6-45b4-ad16-327981972d56', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 3, 3, 1798770850089, 1798770850203, 1);
INSERT INTO checkpoints VALUES (6, '37b40bf2-7224-47e8-a4e5-0f16bc71b752', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 3, 3, 1798770850220, 1798770850255, 1);
INSERT INTO checkpoints VALUES (7, 'abc846f6-38d9-4a41-a343-e7367d9e661f', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 3, 3, 1798770850275, 1798770850338, 1);
INSERT INTO checkpoints VALUES (8, '0d9293cf-e749-470c-9a30-a9a53b014339', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 3, 4, 1798770850362, 1798770850426, 0);
INSERT INTO checkpoints VALUES (9, '793a313f-87c7-4bbe-a558-9572b0b3a8ca', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 12, 4, 5, 1798770850443, 1798770850473, 0);
INSERT INTO checkpoints VALUES (10, '4deb435e-1264-4929-a8ab-e699f2596b91', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 5, 5, 1798770850557, 1798770850644, 1);
INSERT INTO checkpoints VALUES (11, 'ee6a665a-459c-44dc-9aa3-5c8933138818', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 5, 5, 1798770850660, 1798770850826, 1);
INSERT INTO checkpoints VALUES (12, '600ea32d-cd0f-435c-abfa-d0d3d39752af', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 5, 5, 1798770850834, 1798770850916, 1);
INSERT INTO checkpoints VALUES (13, '04eaf1a8-a8c5-4f02-9a91-a7950ffefe3a', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 5, 5, 1798770850927, 1798770851553, 1);
INSERT INTO checkpoints VALUES (14, 'c0b885de-6124-412b-a5a3-3fd70ddcd554', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 5, 5, 1798770851374, 1798770851496, 1);
INSERT INTO checkpoints VALUES (15, '65f6d00c-d5d7-48b6-b2f6-0e718d9c9b78', '{"workspace":"/mnt/workspace","owner":null,"root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true,"neighbours":[],"neighbourRoots":[]}', 0, 5, 5, 1798770851816, 1798770851906, 1);
INSERT INTO facts VALUES ('root', '', '/mnt/workspace');
INSERT INTO facts VALUES ('root', 'device', '65024');
COMMIT;
