import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { Shipping } from "../../audit/fleet/continuous.js";
import { type Address, isLoopback, parseAddress } from "../../service/address.js";
import type { Service, ServiceOptions } from "../../service/service.js";
import { defaultStateFolder } from "../../store/folder.js";
import { ENDING_SIGNALS } from "../exit-status.js";
import { usageError } from "../failure.js";
import { type CommonOptions, once, onePath, parseAgeMs, parseDurationMs, parseMode } from "../options.js";
import { printJson, warn } from "../output.js";
import { throttledLog } from "../throttled-log.js";
import { tokensFolder } from "../tokens-folder.js";

const DEFAULT_GRACE_MS: number = 25_000;
/** A terminal and a wrapper such as npx each deliver the same Ctrl-C. */
const SAME_SIGNAL_MS: number = 500;

interface ServeOptions extends CommonOptions {
  readonly listen: Address;
  readonly socketMode?: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly behindProxy?: true;
  readonly tokens?: string;
  readonly trust?: true;
  readonly grace?: number;
  readonly askTimeout?: number;
  readonly shipTo?: string;
  readonly gate?: string;
}

export const HELP: string = `
Examples:
  sallyport serve --listen 127.0.0.1:7411
  sallyport serve --listen unix:/run/agents/gate.sock
  sallyport serve --listen 0.0.0.0:7411 --tls-cert gate.crt --tls-key gate.key`;

export function define(command: Command): void {
  command
    .description("serve this workspace's gate over HTTP, to holders of a token")
    .requiredOption("--listen <address>", "HOST:PORT, or unix:PATH", parseListen)
    .option("--socket-mode <mode>", "a socket's permissions, in octal (default: 0600)", parseMode)
    .option("--tls-cert <file>", "the certificate, as PEM", onePath)
    .option("--tls-key <file>", "its key", onePath)
    .option("--behind-proxy", "a proxy provides TLS, so allow plain HTTP beyond loopback")
    .option("--tokens <dir>", "the tokens' folder (default: in the state folder)", onePath)
    .option("--trust", "put --policy in force as it is now, if no command could have written it")
    .option("--grace <age>", "how long running commands get at a shutdown (default: 25s)", parseAgeMs)
    .option(
      "--ask-timeout <duration>",
      "how long a connection waits for an approver (default: 1m)",
      parseDurationMs,
    )
    .option("--ship-to <url>", "ship the journal to this PostgreSQL database as it grows", once)
    .option("--gate <name>", "this gate's name in that database", once)
    .action(serve);
}

async function serve(options: ServeOptions): Promise<void> {
  const serviceOptions = serviceOptionsOf(options);
  const { address, tls, tokens } = serviceOptions;
  const { policy, state, workspace, askTimeout: askTimeoutMs, grace = DEFAULT_GRACE_MS } = options;
  const [{ openGate }, { HOSTING }, { startService }] = await Promise.all([
    import("../../index.js"),
    import("../../gate/context.js"),
    import("../../service/service.js"),
  ]);
  if (options.trust) await trust(options);
  const withheld = [options.tokens && tokens, tls?.key, "path" in address && address.path].filter(Boolean);
  const hosting = { [HOSTING]: { withheld } };
  const gate = await openGate({ policy, state, workspace, askTimeoutMs, ...hosting });
  let [service, shipping]: [Service?, Shipping?] = [];
  try {
    shipping = await ship(options, serviceOptions.log);
    service = await startService(gate, serviceOptions);
    if (shipping !== undefined) measure(shipping, service.metrics);
    const signalled = nextSignal(0);
    if (options.json) printJson({ url: service.url });
    warn(`The service is listening at ${service.url}.`);
    await signalled;
    warn("Shutting down. Running commands may finish first, unless you send the signal again.");
    await Promise.race([service.drain(), nextSignal(SAME_SIGNAL_MS, grace)]);
  } finally {
    await (service ?? gate).close();
    await shipping?.close();
  }
  process.exit();
}

function serviceOptionsOf(options: ServeOptions): ServiceOptions {
  const {
    listen: address,
    tlsCert,
    tlsKey,
    socketMode = 0o600,
    behindProxy: isBehindProxy = false,
  } = options;
  if (process.platform !== "linux") throw usageError("serve needs Linux. Its clients run anywhere.");
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throw usageError("Give both --tls-cert and --tls-key.");
  const tls = tlsCert && tlsKey ? { cert: resolve(tlsCert), key: resolve(tlsKey) } : null;
  if (tls !== null && "path" in address) throw usageError("A Unix socket takes no TLS.");
  if ("host" in address && !isLoopback(address.host) && tls === null && !isBehindProxy) {
    throw usageError(
      "Beyond loopback, tokens and output would travel in the clear. " +
        "Give --tls-cert and --tls-key, or --behind-proxy if a proxy provides TLS.",
    );
  }
  if (options.gate !== undefined && options.shipTo === undefined) throw usageError("--gate needs --ship-to.");
  return { address, socketMode, tls, isBehindProxy, tokens: tokensFolder(options), log: throttledLog() };
}

async function trust({ policy, state = defaultStateFolder(), workspace = "." }: ServeOptions): Promise<void> {
  if (policy === undefined) throw usageError("--trust needs --policy.");
  const { trustAtStart } = await import("../../operator/trust-at-start.js");
  const { path, digest } = await trustAtStart({ policy, workspace, state });
  warn(`Trusted ${path} (${digest})`);
}

async function ship(
  { shipTo: to, gate, state = defaultStateFolder() }: ServeOptions,
  log: ServiceOptions["log"],
): Promise<Shipping | undefined> {
  if (to === undefined) return undefined;
  const { startShipping } = await import("../../audit/fleet/continuous.js");
  return startShipping({ state, to, gate, log });
}

function measure({ status }: Shipping, metrics: Service["metrics"]): void {
  metrics.gauge(
    "unshipped_records",
    "Records that the database does not have yet.",
    () => status().unshipped,
  );
  metrics.gauge(
    "shipping_failures",
    "Attempts to ship that have failed since the start.",
    () => status().failures,
  );
  const shippedAt = (): number => (status().lastShippedAtMs ?? 0) / 1000;
  metrics.gauge(
    "last_shipped_timestamp_seconds",
    "When the database last took or had every record.",
    shippedAt,
  );
}

/** Resolves at the first signal that comes after `afterMs`, or after `withinMs` without one. */
function nextSignal(afterMs: number, withinMs?: number): Promise<void> {
  const fromMs = performance.now() + afterMs;
  return new Promise((resolve) => {
    for (const signal of ENDING_SIGNALS) process.on(signal, () => performance.now() >= fromMs && resolve());
    if (withinMs !== undefined) setTimeout(resolve, Math.min(withinMs, 2 ** 31 - 1));
  });
}

function parseListen(text: string, previous: unknown): Address {
  const address = parseAddress(once(text, previous));
  if (address === null)
    throw new InvalidArgumentError("Expected HOST:PORT, such as 127.0.0.1:7411, or unix:PATH.");
  return "path" in address ? { path: resolve(address.path) } : address;
}
