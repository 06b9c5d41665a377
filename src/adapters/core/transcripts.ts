/** The oldest are dropped past either. */
const MAX_KEPT: number = 256;
const MAX_KEPT_CHARACTERS: number = 32 * 1024 * 1024;

/** The whole output of commands that were too long to show, for the model to page through. */
export class Transcripts {
  readonly #texts: Map<string, string> = new Map();
  #characters: number = 0;

  keep(id: string, text: string): void {
    this.#characters += text.length - (this.#texts.get(id)?.length ?? 0);
    this.#texts.set(id, text);
    for (const [oldest, { length }] of this.#texts) {
      if (this.#texts.size <= MAX_KEPT && this.#characters <= MAX_KEPT_CHARACTERS) break;
      this.#texts.delete(oldest);
      this.#characters -= length;
    }
  }

  find(id: string): string | undefined {
    return this.#texts.get(id);
  }
}

export interface Page {
  readonly text: string;
  readonly nextOffset: number;
  /** Nothing comes after this page. */
  readonly ended: boolean;
}

export function pageAt(whole: string, offset: number, maxCharacters: number): Page {
  const nextOffset = Math.min(whole.length, boundary(whole, offset + maxCharacters));
  return {
    text: whole.slice(boundary(whole, offset), nextOffset),
    nextOffset,
    ended: nextOffset === whole.length,
  };
}

/** `at`, or just before it if that would split a character. */
function boundary(text: string, at: number): number {
  return /[\udc00-\udfff]/.test(text[at] ?? "") ? at - 1 : at;
}

/** The head and the tail, which is where commands say what they did and how it ended. */
export function abridge(text: string, maxCharacters: number, hint: (offset: number) => string): string {
  if (text.length <= maxCharacters) return text;
  const half = Math.floor(maxCharacters / 2);
  const [headEnd, tailStart] = [boundary(text, half), boundary(text, text.length - half)];
  return `${text.slice(0, headEnd)}\n[... ${tailStart - headEnd} characters left out; ${hint(headEnd)} ...]\n${text.slice(tailStart)}`;
}
