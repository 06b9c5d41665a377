// The only file that names the parser.
export type {
  Assignment,
  Command,
  ParsedScript,
  Redirection,
  SyntaxNode,
  Word as WordNode,
  WordPart,
} from "unbash";
export { forEachChild, parse } from "unbash";
