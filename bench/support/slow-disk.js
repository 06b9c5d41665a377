// Slows fsync and fdatasync in every thread of this process, and in its children. A seccomp filter holds
// each such call, and a worker thread lets it go on after the delay. No other call is touched.
// strace can inject the same delay, but it also stops each new process, which makes a launch twice as slow.
import { once } from "node:events";
import { fsyncSync } from "node:fs";
import { open } from "node:fs/promises";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import koffi from "koffi";

const SYSCALLS = {
  x64: { fsync: 74, fdatasync: 75, seccomp: 317 },
  arm64: { fsync: 82, fdatasync: 83, seccomp: 277 },
}[process.arch];
const [PR_SET_NO_NEW_PRIVS, SET_MODE_FILTER, POLLIN] = [38, 1, 1];
const [LOAD, JUMP_IF_EQUAL, JUMP_IF_ABOVE, RETURN] = [0x20, 0x15, 0x25, 0x06];
const [CALL_NUMBER, FIRST_ARGUMENT, STDERR] = [0, 16, 2];
const [ALLOW, USER_NOTIF] = [0x7fff0000, 0x7fc00000];
/** TSYNC, NEW_LISTENER, TSYNC_ESRCH, and WAIT_KILLABLE_RECV so that no SIGCHLD restarts a held call. */
const FILTER_FLAGS = 1 | 8 | 16 | 32;
const [NOTIF_RECV, NOTIF_SEND, CONTINUE] = [0xc0502100, 0xc0182101, 1];
/** A worker can be ended only between two native calls. */
const LONGEST_POLL_MS = 100;

const libc = koffi.load("libc.so.6");
const prctl = libc.func("int prctl(int, long, long, long, long)");
const syscall = libc.func("int syscall(long, long, long, void *)");
const ioctl = libc.func("int ioctl(int, unsigned long, void *)");
const poll = libc.func("int poll(void *, unsigned long, int)");

if (!isMainThread) {
  if ("listener" in workerData) releaseLate(workerData);
  else parentPort.postMessage(await timed(() => fsyncSync(workerData.descriptor)));
}

/** Throws unless a sync of `folder` then takes that long, whichever thread makes it. */
export async function slowDisk(delayMs, folder) {
  const releaser = inWorker({ listener: holdSyncs(), delayMs });
  await once(releaser, "message");
  releaser.unref();
  const opened = await open(folder);
  const tookMs = {
    "fsync on the main thread": await timed(() => fsyncSync(opened.fd)),
    "fdatasync in the thread pool": await timed(() => opened.datasync()),
    "fsync in a worker": (await once(inWorker({ descriptor: opened.fd }), "message"))[0],
  };
  await opened.close();
  for (const [what, ms] of Object.entries(tookMs)) {
    if (ms < delayMs) throw new Error(`The disk is not slowed: ${what} took ${ms.toFixed(1)} ms.`);
  }
}

/** Returns the descriptor on which the held calls are announced. */
function holdSyncs() {
  if (SYSCALLS === undefined) throw new Error(`The disk cannot be slowed on ${process.arch}.`);
  const filter = [
    { code: LOAD, value: CALL_NUMBER },
    { code: JUMP_IF_EQUAL, value: SYSCALLS.fsync, ifSo: 1 },
    { code: JUMP_IF_EQUAL, value: SYSCALLS.fdatasync, ifNot: 3 },
    // koffi syncs stdout as the process exits, when no worker is left to release it.
    { code: LOAD, value: FIRST_ARGUMENT },
    { code: JUMP_IF_ABOVE, value: STDERR, ifNot: 1 },
    { code: RETURN, value: USER_NOTIF },
    { code: RETURN, value: ALLOW },
  ];
  // Outside the JavaScript heap, where its address cannot change.
  const packed = koffi.alloc("uint32_t", 2 * filter.length);
  const words = filter.flatMap(({ code, value, ifSo = 0, ifNot = 0 }) => [
    code | (ifSo << 16) | (ifNot << 24),
    value,
  ]);
  koffi.encode(packed, "uint32_t", words, words.length);
  const program = BigUint64Array.of(BigInt(filter.length), koffi.address(packed));
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const listener = syscall(SYSCALLS.seccomp, SET_MODE_FILTER, FILTER_FLAGS, program);
  if (listener < 0) throw new Error(`seccomp failed with errno ${koffi.errno()}. It needs Linux 5.19.`);
  return listener;
}

/** Calls from several threads are held side by side, each for the whole delay. */
function releaseLate({ listener, delayMs }) {
  const held = [];
  parentPort.postMessage("ready");
  for (;;) {
    const waitMs = held.length === 0 ? LONGEST_POLL_MS : held[0].dueMs - performance.now();
    const notice = new BigUint64Array(10);
    const isAnnounced = poll(Int32Array.of(listener, POLLIN), 1, Math.max(0, Math.ceil(waitMs))) > 0;
    if (isAnnounced && ioctl(listener, NOTIF_RECV, notice) === 0)
      held.push({ id: notice[0], dueMs: performance.now() + delayMs });
    while (held.length > 0 && held[0].dueMs <= performance.now())
      ioctl(listener, NOTIF_SEND, BigUint64Array.of(held.shift().id, 0n, BigInt(CONTINUE) << 32n));
  }
}

function inWorker(data) {
  return new Worker(new URL(import.meta.url), { workerData: data });
}

async function timed(work) {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}
