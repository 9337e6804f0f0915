import { expect, test } from 'vitest';
import { formatExactMoney, formatMoney, parseMoney } from './money.ts';
import { formatCost } from './prices.ts';
import { parseCostLimit } from './usage.ts';

test.each([
  [5, ['5', '$5', '$ 5', ' 5 USD ', '5usd', 'USD 5', 'US$5', '5$', '5.00', '5,00', '5 dollars']],
  [0.5, ['0,50', '0.5', '.5', ',5', '$0.50', '0,500']],
  [1234.5, ['1234.5', '1234,50', '$1,234.50']],
])('%d can be typed in several ways', (usd, texts) => {
  expect(texts.map(parseMoney)).toEqual(texts.map(() => usd));
});

test.each(['', '$', '-5', '5 EUR', '€5', '5 cents', '1e3', '0x10', 'Infinity', '1.2.3', '1.000,50', '5 5', 'bash.50'])(
  '"%s" is no amount',
  (text) => expect(() => parseMoney(text)).toThrow('in US dollars, such as 5 or 0.50'),
);

test('an amount that is ambiguous or huge is refused, and so is a limit of zero', () => {
  expect(() => parseMoney('1,500')).toThrow('Write 1500 or 1.5');
  expect(() => parseMoney('9'.repeat(400))).toThrow('at most $1,000,000.00');
  expect(() => parseCostLimit('0,00')).toThrow('above zero');
  expect([' None', 'default', '$2'].map(parseCostLimit)).toEqual([null, 'default', 2]);
});

test('a small or unknown cost never reads as zero, and a shown limit reads back as it was', () => {
  expect([0, 0.000_042, 0.426, 1234.5].map(formatMoney)).toEqual(['$0.00', '$0.000042', '$0.43', '$1,234.50']);
  expect(formatCost({ usd: null, unpriced: 1, listPrice: false })).toBe('unknown');
  expect(formatCost({ usd: 2, unpriced: 1, listPrice: false })).toBe('at least $2.00');
  for (const usd of [0.075, 3.125, 1500]) expect(parseMoney(formatExactMoney(usd))).toBe(usd);
});
