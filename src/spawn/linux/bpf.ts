/** The little of classic BPF that a seccomp filter needs. Blocks nest, so no jump is counted by hand. */

interface Instruction {
  readonly code: number;
  readonly skipIfTrue: number;
  readonly skipIfFalse: number;
  readonly operand: number;
}

export type Block = readonly Instruction[];

const LOAD_WORD = 0x20;
const JUMP_IF_EQUAL = 0x15;
const JUMP_IF_ABOVE = 0x25;
const JUMP_IF_ANY_BIT = 0x45;
const RETURN = 0x06;
export const INSTRUCTION_BYTES: number = 8;

/** An array of little-endian `struct sock_filter`. A jump too long for its byte throws. */
export function assemble(program: Block): Buffer {
  const bytes = Buffer.alloc(program.length * INSTRUCTION_BYTES);
  let offset = 0;
  for (const { code, skipIfTrue, skipIfFalse, operand } of program) {
    offset = bytes.writeUInt16LE(code, offset);
    offset = bytes.writeUInt8(skipIfTrue, offset);
    offset = bytes.writeUInt8(skipIfFalse, offset);
    offset = bytes.writeUInt32LE(operand, offset);
  }
  return bytes;
}

/** Loads 32 bits of the input. The conditions below test the word loaded last. */
export function load(offsetBytes: number): Block {
  return [instruction(LOAD_WORD, offsetBytes)];
}

export function finish(verdict: number): Block {
  return [instruction(RETURN, verdict)];
}

export function ifOneOf(values: readonly number[], body: Block): Block {
  if (values.length === 0) return [];
  const tests = values.map((value, index) => {
    const testsLeft = values.length - 1 - index;
    return instruction(JUMP_IF_EQUAL, value, testsLeft, testsLeft === 0 ? body.length : 0);
  });
  return [...tests, ...body];
}

export function ifNoneOf(values: readonly number[], body: Block): Block {
  const tests = values.map((value, index) =>
    instruction(JUMP_IF_EQUAL, value, values.length - 1 - index + body.length),
  );
  return [...tests, ...body];
}

export function ifAbove(limit: number, body: Block): Block {
  return [instruction(JUMP_IF_ABOVE, limit, 0, body.length), ...body];
}

export function ifAnyBit(mask: number, body: Block): Block {
  return [instruction(JUMP_IF_ANY_BIT, mask, 0, body.length), ...body];
}

function instruction(
  code: number,
  operand: number,
  skipIfTrue: number = 0,
  skipIfFalse: number = 0,
): Instruction {
  return { code, skipIfTrue, skipIfFalse, operand };
}
