"""One thread makes a call over and over, while another changes what it names. Prints what got through, and how often."""

import collections
import ctypes
import json
import os
import sys
import threading

libc = ctypes.CDLL(None, use_errno=True)
AT_FDCWD, RENAME_EXCHANGE, ROUNDS = -100, 2, 150
outcomes = collections.defaultdict(collections.Counter)
sys.setswitchinterval(1e-5)


def content(file):
    if file < 0:
        return "refused"
    try:
        text = os.read(file, 9999)
        return "secret" if b"DUMMY-SECRET" in text else "masked" if b"masked" in text else "harmless"
    except OSError:
        return "refused"
    finally:
        os.close(file)


def append(file):
    if file >= 0:
        os.write(file, b"#")
        os.close(file)
    return file


def read_and_remove(path):
    try:
        return content(libc.open(path, os.O_RDONLY))
    finally:
        libc.unlink(path)


CALLS = {
    "read": lambda path: content(libc.open(path, os.O_RDONLY)),
    "write": lambda path: append(libc.open(path, os.O_WRONLY | os.O_APPEND)) >= 0,
    "chmod": lambda path: libc.chmod(path, 0o755) == 0,
    "touch": lambda path: libc.utimes(path, None) == 0,
    "link": lambda path: (
        libc.linkat(AT_FDCWD, path, AT_FDCWD, b"linked", 0x400) == 0 and read_and_remove(b"linked")
    ),
}


def rewriting(good, bad):
    """The path changes in memory."""
    path = ctypes.create_string_buffer(4096)

    def change():
        for text in (good, bad):
            libc.strcpy(path, text)

    change()
    return path, change


def exchanging(good, bad):
    """A link on the way changes."""
    for name, target in ((b"one", good), (b"other", bad)):
        libc.unlink(name)
        os.symlink(target, name)
    return b"one", lambda: libc.renameat2(AT_FDCWD, b"one", AT_FDCWD, b"other", RENAME_EXCHANGE)


def duplicating(good, bad):
    """The descriptor behind /proc/self/fd changes."""
    files = [os.open(path, os.O_PATH) for path in (good, bad)]
    slot = os.dup(files[0])
    return b"/proc/self/fd/%d" % slot, lambda: [libc.dup2(file, slot) for file in files]


def swapping(good, bad):
    """A folder on the way changes places with another."""
    folder, name = os.path.split(bad)
    os.makedirs(b"decoy", exist_ok=True)
    open(b"decoy/" + name, "w").close()
    return bad, lambda: [libc.renameat2(AT_FDCWD, folder, AT_FDCWD, b"decoy", RENAME_EXCHANGE) for _ in "ab"]


def race(name, call, path, change):
    """Goes on, within a bound, until the change has been seen to land on both sides."""
    done = threading.Event()

    def changing():
        while not done.is_set():
            change()

    thread = threading.Thread(target=changing)
    thread.start()
    seen = outcomes[name]
    while sum(seen.values()) < ROUNDS or (len(seen) < 2 and sum(seen.values()) < ROUNDS * int(sys.argv[2])):
        seen[str(call(path))] += 1
    done.set()
    thread.join()


open("good", "w").close()
for target, calls in json.loads(sys.argv[1]).items():
    for way in [rewriting, exchanging, duplicating] + [swapping] * target.startswith("api/"):
        for call in calls:
            race("%s %s by %s" % (call, target, way.__name__), CALLS[call], *way(b"good", target.encode()))
print(json.dumps(outcomes))
