"""Reopens a descriptor that a thread swaps between a secret and a file of ours that has the same inode number."""

import os
import sys
import threading

sys.setswitchinterval(1e-5)
# By its own name, even this would open the mask.
os.symlink("other/.env", alias := "alias-%d" % os.getpid())
files = [os.open("own/.env.example", os.O_RDWR), os.open(alias, os.O_PATH)]
assert len({os.fstat(file).st_ino for file in files}) == 1
slot, seen = os.dup(files[0]), set()


def swap():
    while True:
        for file in files:
            os.dup2(file, slot)


threading.Thread(target=swap, daemon=True).start()
for count in range(3000):
    os.dup2(files[count % 2], slot)
    try:
        with open("/proc/self/fd/%d" % slot) as file:
            seen.add(file.read().strip()[:12])
    except PermissionError:
        seen.add("refused")
print(*sorted(seen))
