// A stand-in for Docker's client: a copy of node.exe runs this under each subcommand's name. It starts no container.
const fs = require("node:fs");
const { basename, join } = require("node:path");

const words = process.argv.slice(2);
const listed = join(__dirname, "listed");
const subcommands = {
  info: () => console.log(JSON.stringify({ ServerVersion: "0-stand-in" })),
  image: () => console.log(JSON.stringify([{ Id: "sha256:00" }])),
  ps: () => fs.existsSync(listed) && words.includes(fs.readFileSync(listed, "utf8")) && console.log("c0ffee"),
  rm: () => words.includes("c0ffee") && fs.rmSync(listed),
  run() {
    const mounts = words.flatMap((word) => {
      const [, source, target, readOnly] =
        /^--mount=type=bind,source=(.*),target=([^,]*)(,readonly)?$/.exec(word) ?? [];
      return target ? [{ source, target, mode: readOnly ? "ro" : "rw" }] : [];
    });
    const table = [{ target: "/", mode: "ro" }, ...mounts].map(
      ({ target, mode }) => `1 1 0:0 / ${target} ${mode}\n`,
    );
    process.stdout.write(`${table.join("")}\n\nsallyport-ready\n`);
    process.stdin.resume().on("end", () => {
      console.log("bash=/bin/bash\nCapBnd: 0\nNoNewPrivs: 1\nSeccomp: 2");
      fs.writeFileSync(mounts.find(({ mode }) => mode === "rw").source, "0 0\n");
    });
  },
  fail() {
    console.error("no daemon");
    process.exitCode = 1;
  },
  flood: () => setInterval(() => process.stdout.write("x".repeat(100_000)), 1),
};
subcommands[basename(__filename, ".js")]();
