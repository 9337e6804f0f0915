import { expect, test } from 'vitest';
import { describeQuit } from './quit-question.ts';

const task = (more) => ({ title: 'Sort scans', state: 'idle', jobs: [], terminals: [], ...more });
const schedule = (more?) => ({ name: 'Invoices', pause: null, times: null, ...more });
const describe = (more) =>
  describeQuit({ tasks: [], schedules: [], startsAtLogin: false, isLingering: false, ...more });

test('nothing is asked about what survives a quit or is not at work', () => {
  const tasks = [task({ state: 'waiting' }), task({ jobs: [{ state: 'exited' }], terminals: [{ program: null }] })];
  expect(describe({ tasks, schedules: [schedule({ pause: { by: 'user' } })] })).toBeNull();
});

test('the question counts and names what stops, and gives the earliest next run', () => {
  const { message, detail } = describe({
    tasks: [
      task({ state: 'running', jobs: [{ state: 'running' }, { state: 'running' }], terminals: [{ program: 'vi' }] }),
    ],
    schedules: [
      schedule({ times: { next: [Date.UTC(2032, 5, 15)] } }),
      schedule({ name: 'Two\nlines', times: { next: [Date.UTC(2031, 5, 15)] } }),
      schedule({ name: 'x'.repeat(200) }),
      schedule(),
    ],
  });
  expect(message).toBe('Quitting stops 1 working task, 2 jobs, 1 program in a terminal and 4 schedules.');
  expect(detail).toMatch(
    /^Interrupted: “Sort scans”\.\n\nOn hold: “Invoices”, “Two.+lines”, “x{50}…”, and 1 more\..*2031/,
  );
});

test.each([
  [{}, 'open Guesthouse.'],
  [{ startsAtLogin: true }, 'open Guesthouse or next log in.'],
  [{ startsAtLogin: true, isLingering: true }, 'open Guesthouse or restart this computer.'],
])('with %j, schedules run again when you %s', (login, words) => {
  expect(describe({ schedules: [schedule()], ...login }).detail).toContain(`Schedules run again when you ${words}`);
});
