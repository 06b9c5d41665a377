"""Uses sockets as ordinary programs do, and prints what it saw. That must be the same in a sandbox as outside."""

import asyncio
import errno
import json
import os
import select
import socket
import stat
import threading
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOL_SOCKET

uses = {}


def use(function):
    uses[function.__name__] = function


def outcome(call, *arguments):
    try:
        call(*arguments)
        return "ok"
    except OSError as error:
        return errno.errorcode[error.errno]


def server(host="127.0.0.1", port=0, **more):
    return socket.create_server((host, port), family=AF_INET6 if ":" in host else AF_INET, **more)


def talk(listener, client):
    accepted = listener.accept()[0]
    client.sendall(b"hello")
    client.close()
    # The end arrives only if nobody else holds the client's socket.
    return accepted.makefile().read()


@use
def names():
    seen = []
    for bound, asked in [("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "127.0.0.1"), ("::1", "::1"), ("::", "::1")]:
        listener = server(bound)
        host, port = listener.getsockname()[:2]
        client = socket.create_connection((asked, port))
        accepted, peer = listener.accept()
        ends = [client.getpeername(), accepted.getsockname(), client.getsockname()]
        seen.append([host, [end[0] for end in ends], [end[1] for end in ends] == [port, port, peer[1]]])
    return seen


@use
def both_families():
    both = server("::", dualstack_ipv6=True)
    port = both.getsockname()[1]
    seen = [talk(both, socket.create_connection((host, port))) for host in ("127.0.0.1", "::1", "localhost")]
    both.close()
    four = server()
    port = four.getsockname()[1]
    six = server("::", port)
    return seen + [
        talk(each, socket.create_connection((host, port))) for each, host in [(four, "0.0.0.0"), (six, "::1")]
    ]


@use
def taken_and_freed():
    first = server()
    address = first.getsockname()
    seen = [outcome(socket.socket().bind, address), outcome(first.bind, address), outcome(first.listen, 5)]
    first.close()
    for _ in range(3):
        with socket.socket() as trial:
            seen.append(outcome(trial.bind, address))
    shared = [server(*address, reuse_port=True) for _ in range(2)]
    return seen + [each.getsockname() == address for each in shared]


@use
def listening_unbound():
    listener = socket.socket()
    listener.listen()
    return talk(listener, socket.create_connection(("127.0.0.1", listener.getsockname()[1])))


@use
def refused_and_retried():
    listener, client = socket.socket(), socket.socket()
    listener.bind(("127.0.0.1", 0))
    # More than the supervisor holds at once.
    seen = {outcome(socket.socket().connect, listener.getsockname()) for _ in range(1100)}
    seen = [list(seen), outcome(client.connect, listener.getsockname()), outcome(client.getpeername)]
    listener.listen()
    client.connect(listener.getsockname())
    return seen + [
        outcome(client.connect, listener.getsockname()),
        os.get_blocking(client.fileno()),
        talk(listener, client),
    ]


@use
def not_blocking():
    listener, client = server(), socket.socket()
    client.setblocking(False)
    begun = outcome(client.connect, listener.getsockname())
    select.select([], [client], [])
    return [begun, client.getsockopt(SOL_SOCKET, socket.SO_ERROR), talk(listener, client)]


@use
def event_loop():
    async def main():
        listener = await asyncio.start_server(
            lambda _, writer: (writer.write(b"hello"), writer.close()), "127.0.0.1"
        )
        reader, _ = await asyncio.open_connection("localhost", listener.sockets[0].getsockname()[1])
        return (await reader.read()).decode()

    return asyncio.run(main())


@use
def unix():
    seen = []
    os.umask(0o027)
    for name, kind in [
        ("s.sock", socket.SOCK_STREAM),
        ("p.sock", SOCK_SEQPACKET),
        ("\0%d" % os.getpid(), SOCK_SEQPACKET),
    ]:
        listener, client = socket.socket(AF_UNIX, kind), socket.socket(AF_UNIX, kind)
        seen.append(outcome(client.connect, name))
        listener.bind(name)
        seen += [outcome(socket.socket(AF_UNIX, kind).bind, name), outcome(client.connect, name)]
        listener.listen()
        client.connect(name)
        seen += [os.fsdecode(each) == name for each in (listener.getsockname(), client.getpeername())]
        seen.append(talk(listener, client))
        if name[0] != "\0":
            seen.append(stat.filemode(os.stat(name).st_mode))
            os.unlink(name)
    return seen


@use
def abstract_name_as_lock():
    seen = []
    for _ in range(2):
        with socket.socket(AF_UNIX) as lock:
            seen.append(outcome(lock.bind, "\0lock-%d" % os.getpid()))
    return seen


@use
def full_queue():
    listener = socket.socket(AF_UNIX)
    listener.bind("")
    listener.listen(0)
    clients = [socket.socket(AF_UNIX) for _ in range(3)]
    clients[0].connect(listener.getsockname())
    clients[1].setblocking(False)
    seen = [outcome(clients[1].connect, listener.getsockname())]
    waiting = threading.Thread(
        target=lambda: seen.append(outcome(clients[2].connect, listener.getsockname()))
    )
    waiting.start()
    waiting.join(0.05)
    seen.append(waiting.is_alive())
    listener.accept()
    waiting.join()
    return seen


@use
def datagram_names():
    bound, connected = socket.socket(AF_INET6, SOCK_DGRAM), socket.socket(AF_INET, SOCK_DGRAM)
    bound.bind(("::", 0))
    connected.connect(("127.0.0.1", bound.getsockname()[1]))
    return [
        bound.getsockname()[0],
        bound.getsockname()[1] > 0,
        connected.getsockname()[0],
        connected.getpeername()[0],
    ]


@use
def interfaces():
    return (1, "lo") in socket.if_nameindex()


print(json.dumps({name: function() for name, function in uses.items()}))
