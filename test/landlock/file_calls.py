"""Makes seeded file calls in a new folder, and prints each result and the tree that they leave."""

import ctypes
import errno
import os
import random
import stat
import sys

libc = ctypes.CDLL(None, use_errno=True)
# Root must meet the same permissions as it does in a sandbox.
libc.capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)())
NAMES = [b"a", b"b", b"c", b"\xff\xc3"]
FLAGS = [os.O_CREAT, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW, os.O_DIRECTORY]
MODES = [0o777, 0o755, 0o700, 0o666, 0o644, 0o500, 0o1777]


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")


class Calls:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.top = os.getcwdb()

    def text(self):
        parts = self.random.choices(
            NAMES + [b".", b".."], [5, 5, 3, 2, 1, 1], k=self.random.choice([1, 1, 1, 2, 2, 3])
        )
        return b"/".join(parts) + (b"/" if self.random.random() < 0.1 else b"")

    def path(self):
        while True:
            path = self.text()
            steps = [b"/".join(path.split(b"/")[: end + 1]) for end in range(path.count(b"/") + 1)]
            if all((os.path.realpath(step) + b"/").startswith(self.top + b"/") for step in steps):
                return self.random.choice([path, path, self.top + b"/" + path, b"/proc/self/cwd/" + path])

    def mode(self):
        return self.random.choice(MODES)

    def open(self):
        flags = self.random.choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR]) | os.O_NONBLOCK
        for flag in self.random.sample(FLAGS, self.random.randrange(3)):
            flags |= flag
        # Kernels differ over this pair.
        file = os.open(self.path(), flags & ~os.O_DIRECTORY if flags & os.O_CREAT else flags, self.mode())
        try:
            self.random.choice(
                [
                    lambda: stat.S_ISREG(os.fstat(file).st_mode) and os.write(file, b"text"),
                    lambda: os.fchmod(file, self.mode() | 0o500),
                    lambda: os.utime(file, (5, 5)),
                    lambda: os.mkdir(self.random.choice(NAMES), dir_fd=file),
                    lambda: os.unlink(self.random.choice(NAMES), dir_fd=file),
                    lambda: os.close(os.open("/dev/fd/%d" % file, os.O_RDONLY | os.O_NONBLOCK)),
                ]
            )()
        finally:
            os.close(file)

    def unnamed(self):
        file = os.open(self.path(), os.O_TMPFILE | os.O_WRONLY, self.mode())
        try:
            checked(libc.linkat(-100, b"/proc/self/fd/%d" % file, -100, self.path(), 0x400))
        finally:
            os.close(file)

    def all(self):
        pick = self.random.choice
        return [self.open] * 5 + [
            self.unnamed,
            lambda: os.mkdir(self.path(), self.mode()),
            lambda: os.mkdir(self.path(), self.mode()),
            lambda: os.mkfifo(self.path(), self.mode()),
            lambda: os.symlink(self.text(), self.path()),
            lambda: checked(libc.linkat(-100, self.path(), -100, self.path(), pick([0, 0x400]))),
            lambda: os.unlink(self.path()),
            lambda: os.rmdir(self.path()),
            lambda: checked(libc.renameat2(-100, self.path(), -100, self.path(), pick([0, 0, 1, 2]))),
            lambda: os.chmod(self.path(), self.mode() | 0o500),
            lambda: os.chown(
                self.path(), pick([-1, os.getuid(), 7]), -1, follow_symlinks=pick([True, False])
            ),
            lambda: os.utime(self.path(), (5, 5), follow_symlinks=pick([True, False])),
            lambda: os.truncate(self.path(), pick([0, 9])),
            lambda: os.umask(pick([0, 0o022, 0o027, 0o077])),
        ]


def run(seed):
    calls = Calls(seed)
    os.umask(0o022)
    for step in range(150):
        place = calls.random.randrange(len(calls.all()))
        try:
            calls.all()[place]()
            print(seed, step, place, "done")
        except OSError as error:
            print(seed, step, place, errno.errorcode[error.errno])
    for folder, folders, files in sorted(os.walk(b".")):
        for name in sorted(folders + files):
            seen = os.lstat(os.path.join(folder, name))
            size = 0 if stat.S_ISDIR(seen.st_mode) else seen.st_size
            print(
                seed, os.path.join(folder, name), oct(seen.st_mode), seen.st_nlink, size, seen.st_mtime == 5
            )


top = os.path.abspath(sys.argv[1])
for seed in range(int(sys.argv[2])):
    os.makedirs("%s/%d" % (top, seed))
    os.chdir("%s/%d" % (top, seed))
    run(seed)
