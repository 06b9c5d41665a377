/** What `sallyport init` writes. */
export const POLICY_TEMPLATE: string = `# Sallyport policy. After each edit, run: sallyport trust

default = "allow"     # allow | ask | deny: for commands that no rule covers

[sandbox]
write = ["."]         # relative to the workspace
read = []             # beyond system folders and the toolchains on PATH
hide = [".env"]       # unreadable, even inside the workspace
env = ["CI"]          # passed through from the caller

[limits]
timeout = "10m"

[entry]
occupied = true       # let an owner run several commands at once

# A rule matches the start of argv, and the strictest matching rule wins.
# Once there is a rule, shell text (-c) needs approval.
#
# [[rule]]
# id = "no-publish"
# decision = "deny"
# command = [["npm", "pnpm", "yarn"], "publish"]   # an inner list gives alternatives
# reason = "releases are made by hand"
`;
