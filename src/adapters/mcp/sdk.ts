import type * as Server from "@modelcontextprotocol/server";
import type * as Stdio from "@modelcontextprotocol/server/stdio";
import { codeOf } from "../../errno.js";
import { SallyportError } from "../../errors.js";

export type Sdk = typeof Server & typeof Stdio;

/** The SDK is an optional peer, so nothing else imports more than its types. */
export async function loadSdk(): Promise<Sdk> {
  try {
    return {
      ...(await import("@modelcontextprotocol/server")),
      ...(await import("@modelcontextprotocol/server/stdio")),
    };
  } catch (cause) {
    // The bundled CLI is CommonJS, where the code has no `ERR_` prefix.
    if (!codeOf(cause)?.endsWith("MODULE_NOT_FOUND")) throw cause;
    throw new SallyportError(
      "invalid-options",
      "`sallyport mcp` needs the MCP SDK. Install it beside Sallyport: npm install @modelcontextprotocol/server@2",
      { cause },
    );
  }
}
