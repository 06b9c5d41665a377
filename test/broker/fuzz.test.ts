import fc from "fast-check";
import { expect, it } from "vitest";
import { checkRequest } from "../../src/broker/request-schema.js";
import { encodeFrame, FrameParser, ProtocolError } from "../../src/spawn/remote/frame.js";
import { frameOf, LAUNCH } from "./samples.js";

const SEEDED = { seed: 5, numRuns: 1500 };
const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { maxLength: 30 });
const message = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }), { maxKeys: 3 });

function parse(bytes, sizes) {
  const parser = new FrameParser();
  const messages = [];
  try {
    let at = 0;
    for (const size of [...sizes, bytes.length]) {
      parser.push(bytes.subarray(at, at + size));
      at += size;
      for (let next = parser.shift(); next !== null; next = parser.shift())
        messages.push(JSON.stringify(next));
    }
    parser.finish();
    return { messages, fault: null };
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return { messages, fault: error.message };
  }
}

it("gives back every message, wherever the stream is cut", () => {
  const property = fc.property(fc.array(message, { maxLength: 4 }), cuts, (sent, sizes) => {
    const messages = sent.map((one) => JSON.stringify(one));
    expect(parse(Buffer.concat(sent.map(encodeFrame)), sizes)).toEqual({ messages, fault: null });
  });
  fc.assert(property, SEEDED);
});

it("judges damaged bytes alike wherever they are cut, and throws only a ProtocolError", () => {
  const piece = fc.oneof(message.map(encodeFrame), fc.uint8Array().map(frameOf), fc.uint8Array());
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
  const faults = new Set();
  const property = fc.property(fc.array(piece, { maxLength: 3 }), damage, cuts, (pieces, changes, sizes) => {
    const bytes = Buffer.concat(pieces);
    for (const [at, value] of changes) bytes[at % bytes.length] = value;
    const whole = parse(bytes, []);
    expect(parse(bytes, sizes)).toEqual(whole);
    faults.add(whole.fault?.replace(/\d+/g, "N"));
  });
  fc.assert(property, SEEDED);
  // Each of the five faults, and none.
  expect(faults.size).toBe(6);
});

it("calls every proper start of a frame cut short", () => {
  const frame = encodeFrame(LAUNCH);
  for (let length = 1; length < frame.length; length++)
    expect(parse(frame.subarray(0, length), [])).toEqual({ messages: [], fault: "the frame was cut short" });
});

function placesIn(value, path = []) {
  const inner = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return inner.flatMap(([key, held]) => [[...path, key], ...placesIn(held, [...path, key])]);
}

it("passes no request with a NUL or a crooked path, and refuses briefly and printably", () => {
  expect(checkRequest(LAUNCH)).toEqual(LAUNCH);
  const nasty = fc.constantFrom(
    "/a\0b",
    "/a/../b",
    "a",
    "",
    "/a/",
    "\u001b[2J",
    -1,
    { "A=": "" },
    { A: "\0" },
    ["\0"],
    Array(4097).fill(""),
  );
  const property = fc.property(
    fc.constantFrom(...placesIn(LAUNCH)),
    fc.oneof(nasty, fc.jsonValue({ maxDepth: 2 })),
    (place, value) => {
      const request = structuredClone(LAUNCH);
      place.slice(0, -1).reduce((held, key) => held[key], request)[place.at(-1)] = value;
      let passed: ReturnType<typeof checkRequest>;
      try {
        passed = checkRequest(request);
      } catch (error) {
        expect(error).toBeInstanceOf(ProtocolError);
        expect(error.message).toMatch(/^\P{Cc}{1,400}$/u);
        return;
      }
      expect(JSON.stringify(passed)).not.toContain("\\u0000");
      const { cwd, executable, view, environment } = passed.spec;
      for (const path of [cwd, executable.path, ...view.mounts.map((mount) => mount.path)])
        expect(path).toMatch(/^\/$|^(\/(?!\.\.?(\/|$))[^/]+)+$/);
      expect(Array.isArray(environment)).toBe(false);
    },
  );
  fc.assert(property, { ...SEEDED, numRuns: 4000 });
});
