import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { connect } from "sallyport/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { identities, runCli, runProgram, scratch } from "../support/index.js";
import { certificate, makeToken, recordsOf, service } from "./support.js";

const cases = identities.flatMap((identity) =>
  ["bubblewrap", "landlock"].map((backend) => ({ ...identity, identity, backend })),
);

describe.each(cases)("as $name, under $backend", ({ identity, backend }) => {
  const policyIn = (where, more = "") => [
    "--policy",
    where.write("../policy.toml", `default = "allow"\n[sandbox]\nbackend = "${backend}"\n${more}`),
  ];

  test("no command reaches the port, its TLS key or a token, though the policy lists all of loopback", async () => {
    const where = scratch(identity);
    const policy = policyIn(where, 'network = ["localhost", "127.0.0.0/8", "0.0.0.0"]');
    const { cert, key, args } = certificate(where, join(where.write("tls/readme", ""), ".."));
    const token = makeToken(where, "agent");
    where.write(".env", `ANYTHING=${token}\n`);
    const { url } = await service(where, [...policy, ...args]);
    await using gate = await connect({ url, token, ca: readFileSync(cert) });
    const other = createServer((_, response) => response.end("other")).listen(0, "127.0.0.1");
    onTestFinished(() => void other.close());
    await once(other, "listening");

    const { port } = new URL(url);
    const tries = ["", "--noproxy ''", "--noproxy '*'"].flatMap((way) =>
      ["127.0.0.1", "localhost", "0.0.0.0", "[::ffff:127.0.0.1]"].map(
        (host) => `curl -sk ${way} 'https://${host}:${port}/healthz'`,
      ),
    );
    const command = `${tries.join("; ")}; curl -s --noproxy '' http://127.0.0.1:${other.address().port}
      cat ${key} .env ${where.state}/tokens/*; : ${token}`;
    const secrets = [/"status":"ok"/, /PRIVATE KEY/, new RegExp(token), /"role"/];
    const { stdout: control } = await runProgram(where, ["bash", "-c", command]);
    expect(secrets.filter((secret) => !secret.test(control))).toEqual([]);

    const { stdout, refusedHosts } = await gate.run({ command: `mv tls moved; cat moved/*; ${command}` });
    expect([stdout, refusedHosts]).toEqual([
      expect.stringContaining("other"),
      expect.arrayContaining([`127.0.0.1:${port}`]),
    ]);
    expect(secrets.filter((secret) => secret.test(stdout))).toEqual([]);
    expect(JSON.stringify(recordsOf(where))).not.toContain(token);

    // Another gate, with a state folder of its own.
    const elsewhere = await runCli({ ...where, state: `${where.state}2` }, [
      "run",
      ...policy,
      "-c",
      tries.join("; "),
    ]);
    expect([elsewhere.stdout, elsewhere.stderr]).toEqual([
      "",
      expect.stringContaining("`sallyport serve` listens"),
    ]);
  });

  test("no command reaches a socket in the workspace, or tokens in a folder that it may read", async () => {
    const where = scratch(identity);
    const token = makeToken({ ...where, state: where.outside }, "agent");
    const args = ["--listen", "unix:gate.sock", "--tokens", join(where.outside, "tokens")];
    const { url, stop } = await service(where, [...policyIn(where, `read = ["${where.outside}"]`), ...args]);
    const socket = join(where.workspace, "gate.sock");
    expect([url, statSync(socket).mode & 0o777]).toEqual([`unix:${socket}`, 0o600]);
    const gate = await connect({ url, token });
    const command = `curl -s --unix-socket gate.sock http://localhost/healthz; cat ${where.outside}/tokens/*`;
    expect((await runProgram(where, ["bash", "-c", command])).stdout).toMatch(/"ok".*"role"/s);
    const result = await gate.run({
      command: `rm gate.sock; ln gate.sock link; ${command}; ${command.replace("gate.sock", "link")}`,
    });
    expect(result).toMatchObject({ status: "exited", stdout: "" });
    await gate.close();
    expect(statSync(socket).isSocket()).toBe(true);
    expect([await stop("SIGTERM"), statSync(socket, { throwIfNoEntry: false })]).toEqual([0, undefined]);
  });
});
