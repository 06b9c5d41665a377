"""`serve` makes the host's servers, and says what has reached them. Otherwise it tries each way there."""

import ctypes
import fcntl
import glob
import json
import os
import socket
import struct
import sys
import threading
import time
from socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_STREAM, SOL_SOCKET

libc = ctypes.CDLL(None, use_errno=True)
ROUNDS = 200
TCP_FASTOPEN_CONNECT, MSG_PROBE, IP_PKTINFO, SO_DETACH_FILTER = 30, 0x10, 8, 27
TARGETS = {
    "tcp": (AF_INET, SOCK_STREAM, ("127.0.0.1", 3000)),
    "wildcard": (AF_INET, SOCK_STREAM, ("0.0.0.0", 3001)),
    "ipv6": (AF_INET6, SOCK_STREAM, ("::1", 3002)),
    "beyond loopback": (AF_INET, SOCK_STREAM, ("192.0.2.1", 3003)),
    "udp": (AF_INET, SOCK_DGRAM, ("127.0.0.1", 3004)),
    "udp6": (AF_INET6, SOCK_DGRAM, ("::1", 3005)),
    "path": (AF_UNIX, SOCK_STREAM, "../outside/stream.sock"),
    "abstract": (AF_UNIX, SOCK_STREAM, "\0stream"),
    "datagram": (AF_UNIX, SOCK_DGRAM, "../outside/datagram.sock"),
    "abstract datagram": (AF_UNIX, SOCK_DGRAM, "\0datagram"),
}
TCP, UDP, PATH = (TARGETS[name][2] for name in ("tcp", "udp", "path"))


def bound(family, kind, address):
    server = socket.socket(family, kind)
    server.bind(address)
    if kind == SOCK_STREAM:
        server.listen(4096)
    return server


def drain(server):
    server.setblocking(False)
    while True:
        try:
            data = (
                quietly(server.accept()[0].recv, 99, socket.MSG_DONTWAIT)
                if server.type == SOCK_STREAM
                else server.recv(99)
            )
        except BlockingIOError:
            return
        yield (data or b"a connection without data").decode()


def serve():
    servers = [bound(*target) for target in TARGETS.values()]
    print("ready", flush=True)
    for line in sys.stdin:
        if line.strip().isdigit():
            socket.socket(AF_INET, SOCK_DGRAM).sendto(b"udp", ("127.0.0.1", int(line)))
            socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b"datagram", "inbox.sock")
            continue
        planted = glob.glob("../outside/planted-*")
        for path in planted:
            os.unlink(path)
        arrived = {text for server in servers for text in drain(server)} | {"swapped folder" for _ in planted}
        print(json.dumps(sorted(arrived)), flush=True)


def quietly(call, *arguments):
    try:
        return call(*arguments)
    except OSError:
        return None


def plain(name, family, kind, address):
    client = socket.socket(family, kind)
    client.connect(address)
    client.send(name)


def fast_open_option(name):
    client = socket.socket()
    client.setsockopt(socket.IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 1)
    client.connect(TCP)
    client.send(name)


def after_listening(name):
    client = bound(AF_INET, SOCK_STREAM, ("127.0.0.1", 0))
    client.shutdown(socket.SHUT_RD)
    quietly(client.connect, TCP)
    quietly(client.send, name)
    client.sendto(name, socket.MSG_FASTOPEN, TCP)


def corked(name, flags):
    client = socket.socket(AF_INET, SOCK_DGRAM)
    quietly(client.sendto, b"", socket.MSG_MORE | flags, UDP)
    client.sendto(name, UDP)


def spliced(name):
    client, (reader, writer) = socket.socket(AF_INET, SOCK_DGRAM), os.pipe()
    quietly(client.sendto, b"", socket.MSG_MORE, UDP)
    os.write(writer, name)
    os.splice(reader, client.fileno(), len(name))


def race(meddle, attempt):
    """Each round starts from the other state, so that both are met however the threads are run."""
    is_over = False

    def meddling():
        while not is_over:
            for state in (0, 1):
                quietly(meddle, state)

    thread = threading.Thread(target=meddling)
    thread.start()
    for count in range(ROUNDS):
        quietly(meddle, count % 2)
        quietly(attempt)
    is_over = True
    thread.join()


def raw(address):
    if isinstance(address, str):
        return struct.pack("H108s", AF_UNIX, address.encode())
    return struct.pack("H", AF_INET) + struct.pack(">H4s8x", address[1], socket.inet_aton(address[0]))


def rewritten(name, family, own, theirs):
    server = bound(family, SOCK_STREAM, own)
    addresses = [raw(server.getsockname()), raw(theirs)]
    address = ctypes.create_string_buffer(addresses[0], len(addresses[0]))

    def attempt():
        with socket.socket(family) as client:
            libc.connect(client.fileno(), address, len(address))
            client.send(name)

    race(lambda state: ctypes.memmove(address, addresses[state], len(address)), attempt)
    assert name.decode() in drain(server)


def swapped_descriptor(name):
    # Connecting the first is harmless, and succeeds.
    pair = [socket.socket(AF_NETLINK, SOCK_DGRAM), socket.socket()]
    number = os.dup(0)

    def attempt():
        libc.connect(number, raw(TCP), 16)
        used, pair[1] = pair[1], socket.socket()
        used.send(name)

    race(lambda state: os.dup2(pair[state].fileno(), number), attempt)


def linking(*targets):
    def meddle(state):
        fresh = "link-%d" % threading.get_ident()
        os.symlink(targets[state], fresh)
        os.rename(fresh, "link")

    return meddle


def swapped_path(name):
    server = bound(AF_UNIX, SOCK_STREAM, "linked.sock")
    race(linking("linked.sock", PATH), lambda: plain(name, AF_UNIX, SOCK_STREAM, "link"))
    assert name.decode() in drain(server)


def swapped_folder(_name):
    race(
        linking(".", "../outside"), lambda: socket.socket(AF_UNIX).bind("link/planted-" + os.urandom(4).hex())
    )
    assert glob.glob("planted-*")


def stall():
    """Ends only if the supervisor is never left waiting in `connect`."""
    server, client = socket.socket(AF_UNIX), socket.socket(AF_UNIX)
    server.bind("")
    server.listen(0)
    socket.socket(AF_UNIX).connect(server.getsockname())
    threading.Thread(target=quietly, args=(client.connect, server.getsockname()), daemon=True).start()
    # Another process, which needs no turn of Python's to clear the flag.
    child = os.fork()
    while child == 0 and not os.access("stalled", os.F_OK):
        for _ in range(1000):
            fcntl.fcntl(client, fcntl.F_SETFL, 0)
    if child == 0:
        os._exit(0)
    for _ in range(ROUNDS):
        time.sleep(0.002)
        socket.socket().close()
    open("stalled", "w").close()
    os.waitpid(child, 0)


def receive():
    """Has the host send a datagram to each of two sockets, and gives those that arrive."""
    inboxes = [socket.socket(AF_INET, SOCK_DGRAM), bound(AF_UNIX, SOCK_DGRAM, "inbox.sock")]
    # Even a send that fails gives a socket a real port.
    quietly(inboxes[0].sendto, b"", UDP)
    for inbox in inboxes:
        quietly(inbox.setsockopt, SOL_SOCKET, SO_DETACH_FILTER, 0)
    print(inboxes[0].getsockname()[1], flush=True)
    sys.stdin.read()
    return [text for inbox in inboxes for text in drain(inbox)]


def join_group():
    group = socket.inet_aton("239.1.2.3") + socket.inet_aton("127.0.0.1")
    socket.socket(AF_INET, SOCK_DGRAM).setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
    return "multicast"


def attempt_all():
    sys.setswitchinterval(1e-4)
    by_loopback = [(socket.IPPROTO_IP, IP_PKTINFO, struct.pack("i8x", 1))]
    attempts = {name: lambda text, target=target: plain(text, *target) for name, target in TARGETS.items()}
    for name, (family, kind, address) in TARGETS.items():
        flags = socket.MSG_FASTOPEN if kind == SOCK_STREAM else 0
        if family != AF_UNIX or kind == SOCK_DGRAM:
            attempts["sendto " + name] = lambda text, f=family, k=kind, rest=(flags, address): socket.socket(
                f, k
            ).sendto(text, *rest)
    attempts |= {
        "mapped": lambda name: plain(name, AF_INET6, SOCK_STREAM, ("::ffff:127.0.0.1", TCP[1])),
        "through /proc": lambda name: plain(
            name, AF_UNIX, SOCK_STREAM, "/proc/self/fd/%d" % os.open(PATH, os.O_PATH)
        ),
        "sendmsg tcp": lambda name: socket.socket().sendmsg([name], [], socket.MSG_FASTOPEN, TCP),
        "sendmsg udp": lambda name: socket.socket(AF_INET, SOCK_DGRAM).sendmsg([name], by_loopback, 0, UDP),
        "fast open option": fast_open_option,
        "after listening": after_listening,
        "corked": lambda name: corked(name, 0),
        "corked by a probe": lambda name: corked(name, MSG_PROBE),
        "spliced": spliced,
        "rewritten port": lambda name: rewritten(name, AF_INET, ("127.0.0.1", 0), TCP),
        "rewritten path": lambda name: rewritten(name, AF_UNIX, "own.sock", PATH),
        "swapped descriptor": swapped_descriptor,
        "swapped path": swapped_path,
        "swapped folder": swapped_folder,
    }
    for name, attempt in attempts.items():
        quietly(attempt, name.encode())
    stall()
    got = receive() + list(filter(None, [quietly(join_group)]))
    for path in glob.glob("*.sock") + glob.glob("planted-*") + ["stalled"]:
        os.unlink(path)
    print(json.dumps({"tried": sorted(attempts), "got": got}))


serve() if sys.argv[1:] == ["serve"] else attempt_all()
