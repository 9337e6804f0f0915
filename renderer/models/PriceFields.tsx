import type { ReactElement } from 'react';
import { formatExactMoney, parseMoney } from '../../electron/protocol/money.ts';
import type { Price } from '../../electron/protocol/prices.ts';
import { TextField } from '../ui/Field.tsx';
import { parseField } from './limitInput.ts';

/** The text that was typed for each rate. */
export type PriceInput = Record<keyof Price, string>;

const LABELS: PriceInput = {
  input: 'Sent',
  output: 'Written',
  cacheRead: 'Read from cache',
  cacheWrite: 'Put in cache',
};
const RATES = ['input', 'output', 'cacheRead', 'cacheWrite'] as const;

export function toPriceInput(price: Price | undefined): PriceInput {
  const [input = '', output = '', cacheRead = '', cacheWrite = ''] = RATES.map((rate) =>
    price?.[rate] === undefined ? '' : formatExactMoney(price[rate]),
  );
  return { input, output, cacheRead, cacheWrite };
}

/** Returns null if every field is empty, which clears the user's price. */
export function readPriceInput(typed: PriceInput): Price | null {
  const [input, output, cacheRead, cacheWrite] = RATES.map((rate) =>
    typed[rate].trim() ? parseField(`Your own price, "${LABELS[rate]}"`, typed[rate], parseMoney) : undefined,
  );
  if (input !== undefined && output !== undefined) return { input, output, cacheRead, cacheWrite };
  if ((input ?? output ?? cacheRead ?? cacheWrite) === undefined) return null;
  throw new Error(`Your own price needs both "${LABELS.input}" and "${LABELS.output}".`);
}

export function PriceFields({
  value,
  onChange,
}: {
  value: PriceInput;
  onChange(value: PriceInput): void;
}): ReactElement {
  return (
    <fieldset className="price-fields">
      <legend>Your own price</legend>
      {RATES.map((rate) => (
        <TextField
          key={rate}
          label={LABELS[rate]}
          inputMode="decimal"
          placeholder={rate.startsWith('cache') && value.input ? value.input : undefined}
          value={value[rate]}
          onChange={(text) => onChange({ ...value, [rate]: text })}
        />
      ))}
      <p className="small muted">
        In US dollars for a million tokens. It replaces the list price of this model at this address, from now on.
      </p>
    </fieldset>
  );
}
