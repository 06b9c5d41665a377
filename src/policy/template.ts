/** What `sallyport init` writes. */
export const POLICY_TEMPLATE: string = `# Sallyport policy. After each edit, run: sallyport trust

default = "allow"     # allow | ask | deny: for commands that no rule covers

[sandbox]             # commands see none of your home folder
write = ["."]         # relative to the workspace
read = []             # beyond system folders and the toolchains on PATH
hide = [".env"]       # unreadable, even inside the workspace
env = ["CI", "NODE_ENV", "NO_COLOR"]   # passed through from the caller
network = []          # hosts that they may reach, such as "*.npmjs.org:443"

[limits]
timeout = "10m"       # for background jobs too

[entry]
occupied = true       # let an owner run several commands at once

# Every command in a script is judged, and the strictest matching rule wins.
# The sandbox guards the rest of the machine; these rules guard your work.
# To see what decides a command: sallyport check -c 'git reset --hard'

[[rule]]
id = "git-reset-hard"
decision = "ask"
command = ["git", "reset"]     # the first words of a command
with_flags = ["--hard"]
reason = "discards uncommitted work"
match = ["git -C app reset --hard HEAD"]   # examples, checked at load
not_match = ["git reset HEAD~1"]

[[rule]]
id = "git-clean"
decision = "ask"
command = ["git", "clean"]
without_flags = ["-n", "-nd", "--dry-run"]
reason = "deletes untracked files"

[[rule]]
id = "git-push"
decision = "ask"
command = ["git", "push"]
reason = "changes a shared repository"

[[rule]]
id = "no-publish"
decision = "deny"
command = [["npm", "pnpm", "yarn", "cargo"], "publish"]   # an inner list gives alternatives
reason = "releases are made by hand"

[[rule]]
id = "no-publish-abbreviated"   # rules know no synonyms
decision = "deny"
command = ["npm", ["pu", "pub", "publ", "publi", "publis"]]

[[rule]]
id = "no-publish-yarn"
decision = "deny"
command = ["yarn", "npm", "publish"]
`;
