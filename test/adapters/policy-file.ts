/** For the adapters that run as a CLI, and so read their policy from a file. */
export const POLICY = `default = "allow"
[entry]
occupied = true
[[rule]]
id = "no-rm"
decision = "deny"
command = ["rm"]
[[rule]]
id = "ask-touch"
decision = "ask"
command = ["touch"]
`;
