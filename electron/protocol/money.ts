import { Failure } from './failure.ts';

/** No limit or price may be higher than this many US dollars. */
export const MAX_AMOUNT = 1_000_000;

const CURRENCY = /^(?:US\$|\$|USD)\s*|\s*(?:US\$|\$|USD|dollars?)$/gi;
const WITH_THOUSANDS = /^[1-9]\d{0,2}(,\d{3})+\.\d+$/;
/** "1,500" is fifteen hundred in some countries, and one and a half in others. */
const AMBIGUOUS = /^[1-9]\d{0,2},\d{3}$/;

/** Reads an amount of US dollars as a person types it, such as "5", "$5", "5 USD" or "0,50". */
export function parseMoney(text: string): number {
  const digits = text.trim().replace(CURRENCY, '');
  if (AMBIGUOUS.test(digits)) {
    const readings = [digits.replace(',', ''), Number(digits.replace(',', '.'))];
    throw new Failure('usage', `"${digits}" can be read in two ways. Write ${readings.join(' or ')}.`);
  }
  const plain = WITH_THOUSANDS.test(digits) ? digits.replaceAll(',', '') : digits.replace(',', '.');
  if (!/^(\d+|\d*\.\d+)$/.test(plain)) throw new Failure('usage', 'Write an amount in US dollars, such as 5 or 0.50.');
  if (Number(plain) > MAX_AMOUNT) throw new Failure('usage', `The amount may be at most ${formatMoney(MAX_AMOUNT)}.`);
  return Number(plain);
}

/** Writes an amount to the cent. A smaller one keeps two digits, so that it does not read as zero. */
export function formatMoney(usd: number): string {
  const digits = usd > 0 && usd < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return usd.toLocaleString('en', { style: 'currency', currency: 'USD', ...digits });
}

/** Writes a price or a limit with all its digits. */
export function formatExactMoney(usd: number): string {
  return usd.toLocaleString('en', { style: 'currency', currency: 'USD', maximumFractionDigits: 9 });
}
