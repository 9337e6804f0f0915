import { describe, expect, test } from 'vitest';
import { createOverview, reduceOverview, reduceThread } from './reducers.ts';
import { applyEvent, applySnapshot, awaitingSnapshot } from './replica.ts';

const action = (id, state, task = 't') => ({ id, task, state, output: '' });
const updated = (...args) => ({ type: 'action/updated', action: action(...args) });
const thread = (text) => ({ task: 't', messages: [{ id: 'm', task: 't', text }], actions: [] });
const append = (seq, text) => ({ seq, event: { type: 'message/appended', task: 't', id: 'm', text } });
const feed = (replica, ...events) => events.reduce((now, event) => applyEvent(now, event, reduceThread), replica);
const textOf = (replica) => replica.value.messages[0].text;

describe('a replica', () => {
  test('drops events that its snapshot already holds', () => {
    const replica = applySnapshot(awaitingSnapshot(), thread('ab'), 2, reduceThread);
    expect(textOf(feed(replica, append(2, 'b'), append(3, 'c'), append(3, 'c')))).toBe('abc');
  });

  test('keeps events that overtake the snapshot, and applies only the newer ones', () => {
    const waiting = feed(awaitingSnapshot(), append(2, 'b'), append(3, 'c'));
    expect(waiting.value).toBeNull();
    expect(textOf(applySnapshot(waiting, thread('ab'), 2, reduceThread))).toBe('abc');
  });

  test('shows the old value during a reconnect, then follows an engine that counts from the start', () => {
    const before = applySnapshot(awaitingSnapshot(), thread('old'), 900, reduceThread);
    const waiting = feed(awaitingSnapshot(before.value), append(1, '!'));
    expect(textOf(waiting)).toBe('old');
    expect(textOf(feed(applySnapshot(waiting, thread('new'), 0, reduceThread), append(2, '?')))).toBe('new!?');
  });
});

describe('the overview', () => {
  const overviewAfter = (...events) => events.reduce(reduceOverview, createOverview([{ id: 't' }, { id: 'u' }], []));

  test('keeps approvals in order of arrival, once each', () => {
    const { approvals } = overviewAfter(updated('a', 'pending'), updated('b', 'pending'), updated('a', 'pending'));
    expect(approvals.map(({ id }) => id)).toEqual(['a', 'b']);
  });

  test('settles an approval at its decision, and remembers that decision', () => {
    const overview = overviewAfter(updated('a', 'pending'), updated('a', 'approved'), updated('a', 'done'));
    expect(overview).toMatchObject({ approvals: [], decided: { id: 'a', state: 'approved' } });
  });

  test('reports no decision for an action that never waited, or was superseded', () => {
    expect(
      overviewAfter(updated('a', 'running'), updated('b', 'pending'), updated('b', 'superseded')).decided,
    ).toBeNull();
  });

  test("forgets a removed task's approvals", () => {
    const removed = { type: 'task/removed', task: 't' };
    const overview = overviewAfter(updated('a', 'pending'), updated('b', 'pending', 'u'), removed);
    expect(overview).toMatchObject({ tasks: [{ id: 'u' }], approvals: [{ id: 'b' }] });
  });

  test('counts reasons to read again for each task', () => {
    const changed = { type: 'changes/updated', task: 't' };
    expect(overviewAfter(changed, changed, { type: 'rules/updated' }).revisions).toEqual({
      rules: 1,
      model: 0,
      changes: { t: 2 },
      rewinds: {},
    });
  });
});

describe('a thread', () => {
  test("ignores other tasks' events", () => {
    const before = thread('a');
    expect(reduceThread(before, updated('a', 'pending', 'u'))).toBe(before);
    expect(reduceThread(before, { type: 'message/updated', message: { id: 'n', task: 'u' } })).toBe(before);
  });

  test("replaces a running action's output", () => {
    const output = (text) => ({ type: 'action/output', task: 't', id: 'a', output: text });
    const { actions } = [updated('a', 'running'), output('1'), output('12')].reduce(reduceThread, thread(''));
    expect(actions).toMatchObject([{ id: 'a', output: '12' }]);
  });
});
