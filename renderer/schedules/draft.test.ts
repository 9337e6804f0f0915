import { expect, test } from 'vitest';
import type { ScheduleInput } from '../../electron/protocol/schedules.ts';
import { readLimits, toDraft, toInput } from './draft.ts';

const STORED: ScheduleInput = {
  name: 'Invoices',
  prompt: 'Sum them up\n',
  cron: '0 8 * * 1-5',
  watch: '/home/invoices/new',
  folders: [
    { path: '/home/books', readOnly: true },
    { path: '/home/invoices', readOnly: false },
  ],
  mode: 'edits',
  isolation: 'fence',
  planning: true,
  effort: 'low',
  model: 'compatible/small',
  server: 'office',
  limits: { cost: 1500.125, tokens: 1_250_000, steps: 40 },
};

test.each<Partial<ScheduleInput>>([
  {},
  { cron: undefined },
  { watch: undefined },
  { limits: { cost: null, tokens: 900 } },
  { limits: { tokens: null, steps: null } },
  { agent: 'codex', effort: undefined },
])('opening a schedule with %j and saving it changes nothing', (variant) => {
  expect(toInput(toDraft({ ...STORED, ...variant }))).toEqual({ ...STORED, ...variant });
});

test('a watched folder that is no longer connected gives way to the first folder', () => {
  const draft = toDraft(STORED);
  expect(toInput({ ...draft, folders: [{ path: '/home/inv', readOnly: false }] }).watch).toBe('/home/inv');
  expect(() => toInput({ ...draft, folders: [] })).toThrow('Choose the folder in which the files arrive.');
});

test('a ceiling that cannot be read names its field', () => {
  const draft = toDraft(STORED);
  for (const tokens of ['0', '-5', '1.5', '1,50', '5M', '9'.repeat(20)])
    expect(() => readLimits({ ...draft, tokens })).toThrow('Tokens in one run: Write a whole number');
  expect(() => readLimits({ ...draft, cost: 'two' })).toThrow('Cost of one run: Write an amount');
});
