// A stored grant is found by its digest, so an upgrade that changes the digest voids every grant.
// A new plan field must stay out of it while the field has its default.
import { expect, test } from "vitest";
import { grantDigest } from "../../src/gate/approval/grant-digest.js";
import { RequestFlow } from "../../src/machine/drive.js";
import { parsePolicyObject } from "../../src/policy/parse.js";
import { Redactor } from "../../src/store/redact.js";
import { observationWith, requestWith } from "../../src/testing/machine/inputs.js";
import { scratch } from "../support/index.js";

test("a request keeps its grant digest", () => {
  const script = scratch().write("deploy.sh", "echo deployed\n");
  const flow = new RequestFlow({
    policy: parsePolicyObject({ default: "ask" }),
    request: requestWith({ invocation: { argv: ["sh", "deploy.sh"] }, stdin: "data" }),
  });
  // A real program would be known by its inode, which differs between hosts.
  const found = { path: "/absent/sh", realPath: "/absent/sh", launchAs: "sh" };
  flow.send({ type: "LOCKED", observation: observationWith({ evidence: { executable: { found } } }) });
  const onHost = (path) => (path === "/workspace/deploy.sh" ? script : null);

  const context = { flow, request: { stdin: Buffer.from("yes\n") }, onHost };
  expect(grantDigest(new Redactor(Buffer.alloc(32, 1)), context)).toBe("0ba341c579ab77dd");
});
