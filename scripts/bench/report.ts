import { formatTable } from '../steps/table.ts';

/** This is one line of the result table. If it has something to compare with, the target applies to the ratio. */
export interface ResultRow {
  measure: string;
  unit: 'ms' | 'MB' | '%' | 'processes';
  value: number;
  /** `value` is the median of these samples. */
  samples: number[];
  against: { name: string; value: number; samples: number[] } | null;
  ratio: number | null;
  target: number | null;
  met: boolean | null;
}

function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  if (low === undefined || high === undefined) throw new Error('Nothing was measured.');
  return (low + high) / 2;
}

export function absoluteRow(
  measure: string,
  unit: ResultRow['unit'],
  samples: number[],
  target: number | null = null,
): ResultRow {
  const value = median(samples);
  return {
    measure,
    unit,
    value,
    samples,
    against: null,
    ratio: null,
    target,
    met: target === null ? null : value <= target,
  };
}

export function comparisonRow(
  measure: string,
  samples: number[],
  name: string,
  others: number[],
  target: number,
): ResultRow {
  const against = { name, value: median(others), samples: others };
  const ratio = median(samples) / against.value;
  return { ...absoluteRow(measure, 'ms', samples), against, ratio, target, met: ratio <= target };
}

function formatAmount(value: number, unit: ResultRow['unit']): string {
  if (unit === 'processes') return String(value);
  if (unit === '%') return `${value.toFixed(1)}%`;
  return unit === 'ms' && value >= 1000 ? `${(value / 1000).toFixed(2)} s` : `${Math.round(value)} ${unit}`;
}

/** Formats the rows as a Markdown table. */
export function formatResultTable(rows: readonly ResultRow[]): string {
  return formatTable([
    ['Measure', 'Result', 'Against', 'Ratio', 'At most', 'Target'],
    ...rows.map(({ measure, unit, value, against, ratio, target, met }) => [
      measure,
      formatAmount(value, unit),
      against ? `${against.name}, ${formatAmount(against.value, unit)}` : '',
      ratio === null ? '' : `${ratio.toFixed(2)}x`,
      target === null ? '' : against ? `${target}x` : formatAmount(target, unit),
      met === null ? '' : met ? 'met' : 'missed',
    ]),
  ]);
}
