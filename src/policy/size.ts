const UNIT_BYTES: Readonly<Record<string, number>> = {
  B: 1,
  kB: 1e3,
  KB: 1e3,
  MB: 1e6,
  GB: 1e9,
  TB: 1e12,
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  TiB: 2 ** 40,
};

export const SIZE_PATTERN: RegExp = /^(\d+(?:\.\d+)?) ?(B|kB|[KMGT]i?B)$/;
export const SIZE_FORM: string = 'a size such as "512MiB" or "2GB"';

export function bytesOf(text: string): number | null {
  const [, amount, unit = ""] = SIZE_PATTERN.exec(text) ?? [];
  const bytes = Math.round(Number(amount) * (UNIT_BYTES[unit] ?? Number.NaN));
  return Number.isSafeInteger(bytes) && bytes >= 1 ? bytes : null;
}
