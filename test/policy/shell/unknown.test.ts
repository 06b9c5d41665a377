// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are shell text
import { expect, test } from "vitest";
import { evaluate } from "../../../src/policy/evaluate.js";
import { parsePolicyObject } from "../../../src/policy/parse.js";

const rule = [["shred"], ["git", "push"]].map((command) => ({ decision: "deny", command }));
const policy = parsePolicyObject({ default: "allow", rule });
const isAllowed = (command) =>
  evaluate(policy, {
    invocation: { command },
    target: "sandbox",
    owner: null,
    envNames: [],
    programs: new Map(),
  }).decision === "allow";

test("where the default allows, what could hide a denied command is not allowed", () => {
  const hiding = [
    "{shred,m}",
    "shre?",
    "shre[d]",
    "git {push,}",
    "git pu*",
    "git p{u..u}sh",
    "$'shred\\0x'",
    "git -C $d status",
    "git -c alias.p=push p",
    "git --new x push",
    "timeout $t ls",
    "env $v ls",
    'bash -c "$x"',
    "bash - <a",
    "bash -c - shred",
    "alias a=shred",
    "BASH_ENV=x bash a",
    "read 'a[$(shred)]'",
    "read x; echo $((x))",
    "read x; echo ${a[x]}",
    "read x; [[ $x -eq 1 ]]",
    "read x; a[x]=1",
    "read x; a=([x]=1)",
    "read x; declare a[x]=1",
    "read x; let x",
    "declare -n r=$x",
    "a1=$x; b=1; echo $((a$b))",
    "a1=$x; b=1; echo $((a${b}))",
    "RANDOM=$x",
    "export RANDOM=$x",
    "find . $x",
    "xargs env",
    "xargs -I% sh -c %",
    "mapfile -C shred a",
    "sh -c '((shred))'",
    "!(shred)",
    'echo $(echo ")',
    "sh\\\nred",
    "echo $[x]; read x",
    "trap -- shred EXIT",
    "echo $(( ')' ))",
    "a=(1); declare a=$x",
    "command declare a[x]=1",
    "x=1 eval shred",
    "declare +x -i n=$x",
    'read x; echo "${@:x}"',
  ];
  expect(hiding.filter(isAllowed)).toEqual([]);
});

test("ordinary scripts stay allowed", () => {
  const ordinary = [
    "git log $x",
    "git -c user.name=a commit",
    "n=0; n=$((n+1)); echo $(($n * ${#a[@]}))",
    "echo a > b",
    "export A=$(pwd)",
    '[ "$a" = "$b" ]',
    "[[ $# -gt 0 ]]",
    'printf "%s\\n" "$a"',
    'find "$d" -name "$n"',
    "sleep 1 & wait $!",
    "sh build.sh",
    "command -v shred",
    "for i in {1..3}; do echo $((i*2)); done",
    "echo $((${n}+1))",
    "[ $? -eq 0 ]",
  ];
  expect(ordinary.filter((command) => !isAllowed(command))).toEqual([]);
});
