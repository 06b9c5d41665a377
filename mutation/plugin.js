// Stryker's own vitest runner loads every library again for each mutant. This one keeps them,
// and evaluates only the bundle of a test file again.
import { declareFactoryPlugin, declareValuePlugin, PluginKind } from "@stryker-mutator/api/plugin";
import { loadSuite } from "./suite.js";

export const strykerPlugins = [
  declareFactoryPlugin(PluginKind.TestRunner, "in-process", () => new Runner()),
  declareValuePlugin(PluginKind.Ignore, "messages", { shouldIgnore }),
];

/** A string is a message if it holds two words in a row, and is no list of names. */
function shouldIgnore({ node, parent }) {
  if (parent?.callee?.name === "setOf") return undefined;
  const text =
    node.type === "StringLiteral" ? node.value : node.quasis?.map(({ value }) => value.raw).join("x");
  return /[A-Za-z][`,.:]? [`"]?[A-Za-z]/.test(text ?? "") ? "wording" : undefined;
}

class Runner {
  /** What the instrumented code reads and writes. */
  #probe = Object.assign(globalThis, { __stryker__: {} }).__stryker__;
  #files;
  /** The latest killer comes first, since neighbouring mutants fall to the same test. */
  #order = [];

  capabilities() {
    return { reloadEnvironment: true };
  }

  async init() {
    this.#files = await loadSuite(process.env.MUTATION_TESTS);
    for (const [file, load] of this.#files) {
      this.#order.push(...load().map((_, index) => ({ id: `${file}#${index}`, file, index })));
    }
  }

  async dryRun() {
    const tests = [];
    for (const [file, load] of this.#files) {
      this.#probe.currentTestId = undefined;
      for (const [index, { name, run }] of load().entries()) {
        const id = `${file}#${index}`;
        this.#probe.currentTestId = id;
        const start = performance.now();
        const failureMessage = await failureOf(run);
        const status = failureMessage === undefined ? 0 : 1;
        tests.push({ id, name, status, failureMessage, timeSpentMs: performance.now() - start });
      }
    }
    return { status: "complete", tests, mutantCoverage: this.#probe.mutantCoverage };
  }

  async mutantRun({ activeMutant, testFilter, hitLimit }) {
    Object.assign(this.#probe, { activeMutant: activeMutant.id, hitCount: 0, hitLimit });
    const covering = testFilter && new Set(testFilter);
    const loaded = new Map();
    let nrOfTests = 0;
    for (const [place, { id, file, index }] of this.#order.entries()) {
      if (covering && !covering.has(id)) continue;
      nrOfTests += 1;
      const failureMessage = await failureOf(() => {
        if (!loaded.has(file)) loaded.set(file, this.#files.get(file)());
        return loaded.get(file)[index].run();
      });
      if (failureMessage === undefined) continue;
      this.#order.unshift(...this.#order.splice(place, 1));
      return { status: "killed", killedBy: [id], failureMessage, nrOfTests };
    }
    return { status: "survived", nrOfTests };
  }
}

async function failureOf(run) {
  try {
    await run();
  } catch (error) {
    return String(error).slice(0, 500);
  }
}
