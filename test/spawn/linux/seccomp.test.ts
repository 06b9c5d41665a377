import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { seccompFilter } from "../../../src/spawn/linux/seccomp.js";

const AUDIT_ARCH = { x64: 0xc000003e, arm64: 0xc00000b7, i386: 0x40000003, arm: 0x40000028 };
const VERDICTS = new Map([
  [0x7fff0000, "allow"],
  [0x80000000, "kill"],
  [0x00050001, "EPERM"],
  [0x00050026, "ENOSYS"],
]);

/** Runs a program on one `struct seccomp_data`, as the kernel would. */
function interpret(
  program: Buffer,
  auditArch: number,
  number: number,
  args: readonly (number | bigint)[] = [],
) {
  const data = Buffer.alloc(64);
  data.writeUInt32LE(number, 0);
  data.writeUInt32LE(auditArch, 4);
  for (const [index, value] of args.entries()) data.writeBigUInt64LE(BigInt(value), 16 + 8 * index);
  let word = 0;
  for (let offset = 0; ; offset += 8) {
    const code = program.readUInt16LE(offset);
    const operand = program.readUInt32LE(offset + 4);
    const skipBytes = (holds: boolean) => 8 * program.readUInt8(offset + (holds ? 2 : 3));
    if (code === 0x06) return VERDICTS.get(operand);
    if (code === 0x20) word = data.readUInt32LE(operand);
    else if (code === 0x15) offset += skipBytes(word === operand);
    else if (code === 0x25) offset += skipBytes(word > operand);
    else if (code === 0x45) offset += skipBytes((word & operand) !== 0);
    else throw new Error(`unknown instruction ${code}`);
  }
}

const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
const SHARED_FORBIDDEN = [...range(428, 433), 438, 442, 443, 467];
// biome-ignore format: a table
const FORBIDDEN = {
  x64: [103, 155, 163, 165, 166, 167, 168, 169, 175, 176, 179, 246, 248, 249, 250, 298, 304, 308, 313, 320, 321, 323],
  arm64: [39, 40, 41, 60, 89, 104, 105, 106, 116, 142, 217, 218, 219, 224, 225, 241, 265, 268, 273, 280, 282, 294],
};

const [NEWUSER, O_CREAT, O_TMPFILE] = [0x10000000, 0o100, 0o20200000];
// biome-ignore format: a table
const BY_ARGUMENT = [
  { call: "clone", x64: 56, arm64: 220, refused: [[NEWUSER | 17]], allowed: [[17], [0x3d0f00]] },
  { call: "unshare", x64: 272, arm64: 97, refused: [[NEWUSER], [NEWUSER | 0x20000]], allowed: [[0x400]] },
  { call: "ioctl", x64: 16, arm64: 29, refused: [[0, 0x5412], [0, 0x541c]], allowed: [[0x5412, 0x5401]] },
  { call: "socket", x64: 41, arm64: 198, refused: [[0], [17], [38], [40]], allowed: [[1], [2], [10], [16]] },
  { call: "socketpair", x64: 53, arm64: 199, refused: [[30]], allowed: [[1]] },
  { call: "ptrace", x64: 101, arm64: 117, refused: [[16, 1], [0x4206, 1]], allowed: [[0, 0], [1, 2]] },
  { call: "process_vm_readv", x64: 310, arm64: 270, refused: [[1]], allowed: [[2, 1]] },
  { call: "process_vm_writev", x64: 311, arm64: 271, refused: [[1]], allowed: [[2, 1]] },
  { call: "chmod", x64: 90, refused: [[0, 0o4755]], allowed: [[0o4000, 0o3775]] },
  { call: "fchmod", x64: 91, arm64: 52, refused: [[0, 0o6755]], allowed: [[0o4000, 0o3775]] },
  { call: "fchmodat", x64: 268, arm64: 53, refused: [[0, 0, 0o4755]], allowed: [[0, 0o4000, 0o3775]] },
  { call: "fchmodat2", x64: 452, arm64: 452, refused: [[0, 0, 0o4755]], allowed: [[0, 0o4000, 0o3775]] },
  { call: "creat", x64: 85, refused: [[0, 0o4755], [0, 0o2755]], allowed: [[0, 0o755]] },
  { call: "mknod", x64: 133, refused: [[0, 0o104755]], allowed: [[0, 0o10644]] },
  { call: "mknodat", x64: 259, arm64: 33, refused: [[0, 0, 0o104755]], allowed: [[0, 0, 0o10644]] },
  { call: "open", x64: 2,
    refused: [[0, O_CREAT, 0o4755], [0, O_TMPFILE, 0o2755]], allowed: [[0, O_CREAT, 0o755], [0, 0, 0o7777]] },
  { call: "openat", x64: 257, arm64: 56,
    refused: [[0, 0, O_CREAT, 0o2755], [0, 0, O_TMPFILE, 0o4755]],
    allowed: [[0, 0, O_CREAT, 0o755], [0, 0, 0o200000, 0o7777]] },
];

describe.each(["x64", "arm64"] as const)("the %s filter", (arch) => {
  const program = seccompFilter(arch);
  const verdict = (number: number, args?: (number | bigint)[]) =>
    interpret(program, AUDIT_ARCH[arch], number, args);

  test("refuses the listed calls and no others", () => {
    const answered = (answer: string) => range(0, 469).filter((number) => verdict(number, [2]) === answer);
    expect(answered("EPERM")).toEqual([...FORBIDDEN[arch], ...SHARED_FORBIDDEN]);
    expect(answered("ENOSYS")).toEqual([425, 426, 427, 435, 437]);
    expect(answered("allow")).toHaveLength(470 - 32 - 5);
  });

  test("treats x32 numbers and unknown calls as absent", () => {
    const numbers = [...range(470, 600), ...range(0x40000000, 0x40000000 + 600), 0xffffffff];
    expect(new Set(numbers.map((number) => verdict(number)))).toEqual(new Set(["ENOSYS"]));
  });

  test("kills a call made through another ABI", () => {
    const others = Object.values(AUDIT_ARCH).filter((other) => other !== AUDIT_ARCH[arch]);
    expect(others.map((other) => interpret(program, other, 0))).toEqual(["kill", "kill", "kill"]);
  });

  test.each(BY_ARGUMENT.filter((row) => row[arch]))(
    "judges $call by the low half of its arguments",
    (row) => {
      const property = fc.property(fc.bigInt(0n, 0xffffffffn), (high) => {
        const judge = (args: number[]) =>
          verdict(
            row[arch] as number,
            args.map((low) => (high << 32n) | BigInt(low)),
          );
        expect(row.refused.map(judge)).toEqual(row.refused.map(() => "EPERM"));
        expect(row.allowed.map(judge)).toEqual(row.allowed.map(() => "allow"));
      });
      fc.assert(property, { seed: 1, numRuns: 20, examples: [[0n]] });
    },
  );
});
