import type { Notice } from "../../machine/outcome.js";
import { printable } from "../../printable.js";
import type { HostRefusal, NetworkFault } from "../../spawn/network/types.js";
import type { HostGrants } from "./host-grants.js";

const MAX_NAMED: number = 8;

type Cause = HostRefusal["reason"] | "declined";
type Asked = Pick<HostGrants, "answers" | "hasHitBound">;

const REFUSALS: Readonly<Record<Cause, readonly [says: string, remedy: string]>> = {
  unlisted: ["The policy does not allow connections to", "List what is needed in `sandbox.network`."],
  "private-address": [
    "The policy does not allow connections to",
    "List what is needed in `sandbox.network`. For a name that leads to a private address, list that address too.",
  ],
  denied: [
    "The policy denies connections to",
    "`sandbox.deny_hosts` has the host or one of its addresses, and no list or grant overrides it.",
  ],
  "read-only": [
    "The policy allows only reading requests, such as GET, to",
    "To allow more, take the host out of `sandbox.read_only_hosts`.",
  ],
  service: [
    "No command may connect to",
    "`sallyport serve` listens on that port, and no list or grant opens it.",
  ],
  declined: [
    "The approver denied connections to",
    "A denial holds for ten minutes. To allow the host sooner, list it in `sandbox.network`.",
  ],
};

const FAULTS: readonly { readonly code: NetworkFault["code"]; readonly remedy: string }[] = [
  {
    code: "credential-missing",
    remedy: "Give the value where its `[[credential]]` says that it comes from, and run the command again.",
  },
  {
    code: "credential-refused",
    remedy:
      "A credential goes only over HTTPS, from the command that got it, and must be one line of ASCII. Check its value and its host.",
  },
  {
    code: "credential-rejected",
    remedy: "The value may have expired, or lack a permission. Renew it at its source.",
  },
  {
    code: "tls-failed",
    remedy:
      "Check the server's name and certificate. For a private authority, set NODE_EXTRA_CA_CERTS where Sallyport starts.",
  },
];

/** One for each cause. A host whose question is still open is told as that, even if its tool gave up first. */
export function refusalNotices(refusals: readonly HostRefusal[], asked: Asked | undefined): Notice[] {
  const byCause = new Map<Cause, string[]>();
  for (const { destination, reason } of refusals) {
    const state = reason === "unlisted" ? asked?.answers.get(destination)?.state : undefined;
    if (state === "pending" || state === "granted") continue;
    const cause = state === "denied" ? "declined" : reason;
    byCause.set(cause, [...(byCause.get(cause) ?? []), destination]);
  }
  const notices = [...byCause].map(([cause, destinations]): Notice => {
    // A newer broker may know more reasons.
    const [says, remedy] = REFUSALS[Object.hasOwn(REFUSALS, cause) ? cause : "unlisted"];
    const unasked =
      cause === "unlisted" && asked?.hasHitBound ? " There were too many questions to ask more." : "";
    return { code: "network-refused", message: `${says} ${named(destinations)}.`, remedy: remedy + unasked };
  });
  const open = [...(asked?.answers ?? [])].filter(([, { state }]) => state === "pending");
  if (open.length === 0) return notices;
  const commands = open.map(
    ([destination, { approvalId }]) => `\`sallyport approve ${approvalId}\` for ${destination}`,
  );
  return [
    ...notices,
    {
      code: "network-unanswered",
      message: `Connections to ${named(open.map(([destination]) => destination))} need approval, and no answer had come. If it failed for that, run the same command again once a person approves.`,
      remedy: `Run ${named(commands)}.`,
    },
  ];
}

export function faultNotices(faults: readonly NetworkFault[]): Notice[] {
  return faults.slice(0, MAX_NAMED).map(({ code, destination, credential, cause }) => ({
    code,
    message: printable(
      `${credential ? `${credential}, for ` : ""}${destination}: ${cause.replace(/\.$/, "")}.`,
    ),
    remedy: FAULTS.find((fault) => fault.code === code)?.remedy ?? "",
  }));
}

function named(items: readonly string[]): string {
  return items.slice(0, MAX_NAMED).join(", ") + (items.length > MAX_NAMED ? ", and more" : "");
}
