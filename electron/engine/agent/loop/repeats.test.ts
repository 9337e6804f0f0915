import { expect, test } from 'vitest';
import { findRepeatedFailure } from './repeats.ts';

const attempt = (tool, kind, what, state, output = '') => ({
  tool,
  state,
  output,
  fingerprint: `${tool} ${what}`,
  subject: kind && { class: kind, command: what },
});
const fails = (command, output = 'No') => attempt('bash', 'command', command, 'failed', output);
const works = (command) => attempt('bash', 'command', command, 'done');
const edits = (path) => attempt('edit_file', 'edit', path, 'done');
const reads = (path) => attempt('read_file', 'read', path, 'done');
const refused = (tool, state = 'denied') => attempt(tool, null, '', state, 'Not run.');

/**
 * Returns the round after which a turn is paused, trying up to `most` rounds. Each call gets its own reply, unless it
 * names one.
 */
function pausedAfter(round, most = 100) {
  const calls = [];
  for (let number = 1; number <= most; number++) {
    for (const call of round(number)) calls.push({ agent: 'main', message: `m${calls.length}`, ...call });
    if (findRepeatedFailure(calls)) return number;
  }
  return null;
}

const each = (count, call) => Array.from({ length: count }, (_, at) => ({ ...call, agent: `a${at}` }));

test.each([
  ['one failing command', () => [fails('make')], 5],
  ['two failing commands by turns', () => [fails('make'), fails('make all')], 5],
  ['a failing command between reads', (n) => [reads(n), fails('make')], 5],
  ['a call that is refused unread', () => [refused('nonsense')], 5],
  ['a call that the user rejects', () => [refused('bash', 'rejected')], 5],
  ['a failing edit', () => [attempt('edit_file', 'edit', 'a', 'failed')], 5],
  ['many copies of one call in each reply', (n) => Array(30).fill({ ...fails('make'), message: `r${n}` }), 5],
  ['one subagent, beside another that works', (n) => [fails('make'), { ...edits(n), agent: 'other' }], 5],
  ['a failure whose output holds the time', (n) => [fails('make', `Took ${n} ms`)], 5],
  ['a failing command with another time limit each time', (n) => [{ ...fails('make'), fingerprint: `${n}` }], 5],
  ['a failure with another result each time', (n) => [fails('make', `Process ${n}`)], 9],
  ['a failure after the same command', () => [works('ls'), fails('make')], 20],
  ['an edit that is made and taken back', (n) => [edits(n % 2), fails('make')], 21],
  ['a poll that never succeeds', () => [fails('sleep 1; test -e done')], 200],
  ['16 subagents with one failing command', () => each(16, fails('make')), 4],
])('a turn is paused for %s', (_name, round, rounds) => expect(pausedAfter(round, 200)).toBe(rounds));

test.each([
  ['edit, test, edit, test', (n) => [edits(n), fails('npm test')]],
  ['the same with edits by command', (n) => [works(`sed -i ${n}d a`), fails('npm test')]],
  ['the same with a command that edits and then fails', (n) => [fails(`sed -i ${n}d a; make`), fails('npm test')]],
  ['the same with edits by subagents', (n) => [attempt('delegate', 'delegate', n, 'done'), fails('npm test')]],
  ['polling a job', () => [attempt('job_output', 'internal', 1, 'done')]],
  [
    'polling until a server is up, time after time',
    (n) => [works('sleep 2'), n % 15 ? fails('curl x') : works('curl x')],
  ],
  ['looking for the result of a job', () => [attempt('job_output', 'internal', 1, 'done'), fails('test -e out')]],
  ['waiting for checks', (n) => [fails('sleep 30; gh pr checks', `${n} of 100 done`)]],
  ['16 subagents that poll', (n) => each(16, n % 10 ? fails('sleep 2; curl x') : works('sleep 2; curl x'))],
  ['16 subagents that each find a file missing', (n) => (n <= 3 ? each(16, fails('cat NOTES')) : [])],
  ['searches that find nothing', (n) => [fails(`grep ${n} a`)]],
  ['a command that works', () => [works('git status')]],
])('a turn is not paused for %s', (_name, round) => expect(pausedAfter(round)).toBeNull());
