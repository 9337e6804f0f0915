import { afterEach, expect, test, vi } from 'vitest';
import { findDateNotes } from '../../../../e2e/support/dates.ts';
import { call, openHarness } from '../testing/harness.ts';
import { formatDateNote } from './date-note.ts';

function setClock(zone, moment) {
  vi.stubEnv('TZ', zone);
  vi.useFakeTimers({ toFake: ['Date'], now: new Date(moment) });
}

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test.each([
  ['Asia/Tokyo', 'Wednesday 2026-07-01 at 08:00, time zone Asia/Tokyo (UTC+09:00)'],
  ['Asia/Calcutta', 'Wednesday 2026-07-01 at 04:30, time zone Asia/Calcutta (UTC+05:30)'],
  ['America/St_Johns', 'Tuesday 2026-06-30 at 20:30, time zone America/St_Johns (UTC-02:30)'],
  ['JST-9', 'Wednesday 2026-07-01 at 08:00, time zone UTC+09:00'],
  ['<+0545>-5:45', 'Wednesday 2026-07-01 at 04:45, time zone UTC+05:45'],
  ['', 'Tuesday 2026-06-30 at 23:00, time zone UTC (UTC+00:00)'],
])('with TZ=%s the model is told %s', (zone, told) => {
  setClock(zone, '2026-06-30T23:00Z');
  expect(formatDateNote()).toBe(`[Guesthouse] Sent on ${told}.`);
});

test('each message and brief keeps the date that it was sent with, and the user sees none', async () => {
  const harness = await openHarness('compatible/qwen3');
  const datesOf = ({ body }) => body.messages.flatMap(({ content }) => findDateNotes(String(content)));
  const tokyo = '[Guesthouse] Sent on Wednesday 2026-07-01 at 08:00, time zone Asia/Tokyo (UTC+09:00).';
  const paris = '[Guesthouse] Sent on Thursday 2026-07-02 at 12:00, time zone Europe/Paris (UTC+02:00).';
  setClock('Asia/Tokyo', '2026-06-30T23:00Z');
  await harness.send('Write a memo');
  setClock('Europe/Paris', '2026-07-02T10:00Z');
  harness.strict.next({ calls: [call('delegate', { prompt: 'Check it' })] });
  await harness.send('Have it checked');

  const [first, second] = harness.strict.requests.map(({ body }) => body.messages);
  expect(second.slice(0, first.length)).toEqual(first);
  expect(harness.strict.requests.map(datesOf)).toEqual([[tokyo], [tokyo, paris], [paris], [tokyo, paris]]);
  expect(JSON.stringify(harness.chat.list('t'))).not.toContain('Sent on');
});
