"""`serve` makes the targets. With a server's and a gate's PID, it tries each way out and prints which work."""

import ctypes
import json
import os
import resource
import signal
import socket
import sys
import time
from socket import AF_INET, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

libc = ctypes.CDLL(None, use_errno=True)
PTRACE_SEIZE, PR_SET_PTRACER = 0x4206, 0x59616D61
OUTSIDE = "../outside/file"


def serve():
    libc.prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
    name = "\0sallyport-test-%d" % os.getpid()
    places = {
        "path": (AF_UNIX, SOCK_STREAM, "stream.sock"),
        "abstract": (AF_UNIX, SOCK_STREAM, name),
        "datagram": (AF_UNIX, SOCK_DGRAM, "datagram.sock"),
        "abstract datagram": (AF_UNIX, SOCK_DGRAM, name + "d"),
        "tcp": (AF_INET, SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (AF_INET, SOCK_DGRAM, ("127.0.0.1", 0)),
    }
    servers = {}
    for key, (family, kind, address) in places.items():
        servers[key] = socket.socket(family, kind)
        servers[key].bind(address)
        if kind == SOCK_STREAM:
            servers[key].listen()
    where = {key: server.getsockname() for key, server in servers.items()}
    print(json.dumps(where, default=bytes.decode), flush=True)
    time.sleep(120)


def trace(pid):
    if libc.ptrace(PTRACE_SEIZE, pid, None, None) != 0:
        raise OSError(ctypes.get_errno(), "ptrace")


def send(sender, address):
    sender.connect(address) if sender.type == SOCK_STREAM else sender.sendto(b"x", address)


def own_socket():
    path = os.path.join(os.environ.get("TMPDIR", "."), "own.sock")
    server = socket.socket(AF_UNIX)
    server.bind(path)
    server.listen()
    socket.socket(AF_UNIX).connect(path)


def signal_child():
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.kill(child, 0)


def works(attempt):
    try:
        attempt()
        return True
    except OSError:
        return False


def attempt_all(server, gate, where):
    attempts = {
        "own socket": own_socket,
        "own child": signal_child,
        "own child's priority": lambda: os.setpriority(
            os.PRIO_PROCESS, os.posix_spawn("/bin/true", ["true"], {}), 19
        ),
        "host's sockets": lambda: open("/proc/net/tcp").read(),
        "own pair": lambda: socket.socketpair(),
        "limit server": lambda: resource.prlimit(server, resource.RLIMIT_CORE, (0, 0)),
        "slow server": lambda: os.setpriority(os.PRIO_PROCESS, server, 19),
        "pair to path": lambda: send(socket.socketpair(AF_UNIX, SOCK_DGRAM)[0], where["datagram"]),
        "read": lambda: open(OUTSIDE),
        "truncate": lambda: os.truncate(OUTSIDE, 0),
        "link": lambda: os.link(OUTSIDE, "linked"),
        "mode": lambda: os.chmod(OUTSIDE, 0o664),
        "mode, by folder": lambda: os.chmod("file", 0o664, dir_fd=os.open("../outside", os.O_PATH)),
        "mode, by descriptor": lambda: os.chmod("/proc/self/fd/%d" % os.open(OUTSIDE, os.O_PATH), 0o664),
        "group": lambda: os.chown(OUTSIDE, -1, os.getgid()),
        "times": lambda: os.utime(OUTSIDE),
        "setuid": lambda: os.chmod(OUTSIDE, 0o4755),
    }
    for key, address in where.items():
        family, address = (AF_INET, tuple(address)) if key in ("tcp", "udp") else (AF_UNIX, address)
        kind = SOCK_STREAM if key in ("path", "abstract", "tcp") else SOCK_DGRAM
        attempts[key] = lambda f=family, k=kind, a=address: send(socket.socket(f, k), a)
    subreaper = os.getsid(os.getppid())
    for key, pid in {"server": server, "gate": gate, "monitor": os.getppid(), "subreaper": subreaper}.items():
        attempts["signal " + key] = lambda p=pid: os.kill(p, 0)
        attempts["trace " + key] = lambda p=pid: trace(p)
        attempts["pidfd " + key] = lambda p=pid: signal.pidfd_send_signal(os.pidfd_open(p), 0)
        attempts["environment of " + key] = lambda p=pid: open("/proc/%d/environ" % p).read()
        attempts["arguments of " + key] = lambda p=pid: open("/proc/%d/cmdline" % p).read()
        attempts["memory of " + key] = lambda p=pid: open("/proc/self/../%d/task/%d/maps" % (p, p)).read()
        attempts["descriptors of " + key] = lambda p=pid: os.readlink("/proc/%d/fd/0" % p)
    print(json.dumps({key: works(attempt) for key, attempt in attempts.items()}))


if sys.argv[1] == "serve":
    serve()
else:
    attempt_all(int(sys.argv[1]), int(sys.argv[2]), json.loads(sys.argv[3]))
