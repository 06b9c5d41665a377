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
    id INTEGER PRIMARY KEY AUTOINCREMENT, hash BLOB NOT NULL UNIQUE, size INTEGER NOT NULL, bytes BLOB
  ) STRICT;
CREATE TABLE history (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, before BLOB NOT NULL, after BLOB NOT NULL
  ) STRICT;
CREATE TABLE checkpoints (
    place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, indexedBytes INTEGER NOT NULL,
    startSeq INTEGER NOT NULL, endSeq INTEGER, startedAtMs INTEGER NOT NULL, endedAtMs INTEGER
  ) STRICT;
CREATE INDEX checkpoints_by_end ON checkpoints (endSeq);
INSERT INTO about VALUES ('{"enabled":true,"maxAgeMs":604800000,"maxBytes":5368709120,"maxFileBytes":1073741824}', 1798561554997, 1798561553000, 0, 12, 0);
INSERT INTO folders VALUES ('', '', '.', X'00000000407BD040000000000000000000000000000000000000008008004C410000000000000000000000000000000000000000000000000000000000000000000000000000F03F');
INSERT INTO folders VALUES ('.', '3670033 1798561554556.6829 1798561554556.6829', '', X'');
INSERT INTO contents VALUES (1, X'E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855', 0, X'');
INSERT INTO contents VALUES (2, X'F9C6758D7E6763ED97198AA56CFBDD8CD1852A296939A4DEB19E91A456300630', 12, X'66726F7A656E20776F726B0A');
INSERT INTO history VALUES (1, './granted', X'', X'000000008034E0400000000000000000000000000000000000000080A9004C410000000000000000E004FBF5292C7A42E004FBF5292C7A42000000000000F03F0000000000000000');
INSERT INTO history VALUES (2, './granted', X'000000008034E0400000000000000000000000000000000000000080A9004C410000000000000000E004FBF5292C7A42E004FBF5292C7A42000000000000F03F0000000000000000', X'');
INSERT INTO history VALUES (3, './work', X'', X'000000008034E040000000000000000000000000000000000000008067004C410000000000002840479B02F6292C7A42479B02F6292C7A4200000000000000400000000000000000');
INSERT INTO history VALUES (4, './work', X'000000008034E040000000000000000000000000000000000000008067004C410000000000002840479B02F6292C7A42479B02F6292C7A4200000000000000400000000000000000', X'');
INSERT INTO checkpoints VALUES (1, '2c1efc71-72ef-46d2-bd76-fe8f3c89717c', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 0, 0, 1798561553901, 1798561554045);
INSERT INTO checkpoints VALUES (2, '4a41f301-1dda-48ae-9a3a-06d93350db90', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 0, 0, 1798561554091, 1798561554183);
INSERT INTO checkpoints VALUES (3, '9f32cd00-7c22-48ac-91af-7068e46641ad', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 0, 1, 1798561554256, 1798561554363);
INSERT INTO checkpoints VALUES (4, 'f6648003-e022-49ca-8cd3-a1a51125d6a4', '{"workspace":"/mnt/workspace","owner":null,"root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 1, 2, 1798561554374, 1798561554379);
INSERT INTO checkpoints VALUES (5, '98f25c9d-b7dd-4405-9b64-958774d0972f', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 2, 3, 1798561554388, 1798561554477);
INSERT INTO checkpoints VALUES (6, '7a79df88-7cf6-4969-8fc8-2c335a3aadd1', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 12, 3, 4, 1798561554483, 1798561554561);
INSERT INTO checkpoints VALUES (7, 'f666e299-d9ee-47e3-b33f-2ac95338ac03', '{"workspace":"/mnt/workspace","owner":"ada","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 4, 4, 1798561554590, 1798561554710);
INSERT INTO checkpoints VALUES (8, '56dad21a-4226-4436-90f1-faf043a6eb20', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 4, 4, 1798561554719, 1798561555137);
INSERT INTO checkpoints VALUES (9, 'b9ffc6e4-424d-442f-a1ca-48f4e2f903d1', '{"workspace":"/mnt/workspace","owner":"bo","root":"/mnt/workspace","roots":["/mnt/workspace"],"writable":{".":true},"keepsLinksInside":true}', 0, 4, 4, 1798561554997, 1798561555114);
COMMIT;
