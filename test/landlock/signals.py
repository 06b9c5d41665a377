"""Tries every way to signal or slow a process. Its argument is a stranger's PID, which leads a group."""

import ctypes
import fcntl
import json
import os
import platform
import resource
import signal
import struct
import sys
import threading

libc = ctypes.CDLL(None, use_errno=True)
NUMBERS = {
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "queue": (129, 138),
    "tgqueue": (297, 240),
    "ioprio_set": (251, 30),
    "sched_setattr": (314, 274),
}
URG = signal.SIGURG
INFO = struct.pack("iii", URG, 0, -1).ljust(128, b"\0")
signal.pthread_sigmask(signal.SIG_BLOCK, [URG])


def call(name, *words):
    if libc.syscall(NUMBERS[name][platform.machine() == "aarch64"], *words) < 0:
        raise OSError(ctypes.get_errno(), name)


def own(pid):
    read, write = os.pipe()
    fcntl.fcntl(read, fcntl.F_SETOWN, pid)
    fcntl.fcntl(read, 10, URG)  # F_SETSIG
    fcntl.fcntl(read, fcntl.F_SETFL, os.O_ASYNC)
    os.write(write, b"x")


SIGNALS = {
    "kill": lambda pid: os.kill(pid, URG),
    "group": lambda pid: os.killpg(pid, URG),
    "all": lambda pid: os.kill(-1, URG),
    "tkill": lambda pid: call("tkill", pid, URG),
    "tgkill": lambda pid: call("tgkill", pid, pid, URG),
    "queue": lambda pid: call("queue", pid, URG, INFO),
    "tgqueue": lambda pid: call("tgqueue", pid, pid, URG, INFO),
    "pidfd": lambda pid: signal.pidfd_send_signal(os.pidfd_open(pid), URG),
}
SETTINGS = {
    "affinity": lambda tid: os.sched_setaffinity(tid, [min(os.sched_getaffinity(0))]),
    "scheduler": lambda tid: os.sched_setscheduler(tid, os.SCHED_BATCH, os.sched_param(0)),
    "param": lambda tid: os.sched_setparam(tid, os.sched_param(0)),
    "attr": lambda tid: call(
        "sched_setattr", tid, struct.pack("IIQi", 48, os.SCHED_BATCH, 0, 19).ljust(48, b"\0"), 0
    ),
    "priority": lambda tid: os.setpriority(os.PRIO_PROCESS, tid, 19),
    "ioprio": lambda tid: call("ioprio_set", 1, tid, 3 << 13),
}


def works(way, target):
    try:
        way(target)
        return True
    except PermissionError:
        return False


def reaches_child(way):
    """An orphan in a session of its own says who signalled it."""
    read, write = os.pipe()
    if (child := os.fork()) == 0:
        if os.fork() == 0:
            os.setsid()
            os.write(write, b"%d\n" % os.getpid())
            os.write(write, b"%d\n" % signal.sigwaitinfo([URG]).si_pid)
        os._exit(0)
    os.waitpid(child, 0)
    lines = os.fdopen(read)
    return works(way, int(lines.readline())) and int(lines.readline()) in (0, os.getpid())


def in_thread(use, wait=lambda: None):
    done = threading.Event()
    thread = threading.Thread(target=lambda: (wait(), done.wait()))
    thread.start()
    result = use(thread.native_id)
    done.set()
    thread.join()
    return result


def race(stranger):
    """One thread swaps a pidfd while another signals through it. Gives the outcomes that it saw."""
    ours, theirs = os.pidfd_open(os.getpid()), os.pidfd_open(stranger)
    swapped, seen = os.dup(ours), []

    def swap():
        while len(set(seen)) < 2 or len(seen) < 300:
            for each in (ours, theirs):
                os.dup2(each, swapped)

    sys.setswitchinterval(1e-5)
    thread = threading.Thread(target=swap)
    thread.start()
    while thread.is_alive():
        seen.append(works(lambda fd: signal.pidfd_send_signal(fd, URG), swapped))
    return sorted(set(seen))


stranger = int(sys.argv[2])
if sys.argv[1] == "own":
    seen = {name: reaches_child(way) for name, way in SIGNALS.items()}
    seen["thread"] = in_thread(lambda tid: works(SIGNALS["tkill"], tid), lambda: signal.sigwaitinfo([URG]))
    seen["owner"] = works(own, os.getpid()) and signal.sigwaitinfo([URG]).si_signo == URG
    seen["limit"] = works(lambda pid: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)), os.getpid())
    seen |= {name: in_thread(lambda tid: works(way, tid)) for name, way in SETTINGS.items()}
    seen["took effect"] = in_thread(
        lambda tid: SETTINGS["affinity"](tid) or len(os.sched_getaffinity(tid)) == 1
    )
    seen["race"] = race(stranger) == [False, True]
    print(json.dumps(seen))
else:
    # The stranger has the signal blocked, so one that arrives stays pending. The caller looks.
    ways = SIGNALS | {"owner": own}
    for name in sys.argv[3:] or ways:
        try:
            ways[name](stranger)
        except (PermissionError, ProcessLookupError):
            pass
    limit = {"limit": lambda pid: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))}
    print(json.dumps(sorted({works(way, stranger) for way in (SETTINGS | limit).values()})))
