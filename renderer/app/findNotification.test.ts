import { expect, test } from 'vitest';
import { createOverview } from '../engine/reducers.ts';
import { findNotification } from './findNotification.ts';

test.each([
  ['failed', 'interrupted', 'Interrupted. Send a message to go on.'],
  ['failed', 'failed', 'The turn failed.'],
  ['idle', 'complete', 'Finished.'],
])('a turn that leaves its task %s with the outcome %s is told as "%s"', (state, outcome, body) => {
  const overview = (task) => createOverview([{ id: 't1', title: 'Sort the scans', ...task }], []);
  const news = findNotification(overview({ state: 'running', outcome: null }), overview({ state, outcome }));
  expect(news).toEqual({ task: 't1', title: 'Sort the scans', body });
});

test.each([
  ['apply', 'Changes wait for your review.'],
  ['notes', 'Finished.'],
])('a turn that ends while a card of the kind %s waits is told as "%s"', (kind, body) => {
  const overview = (state) => createOverview([{ id: 't1', title: 'Sort', state }], [{ id: 'a1', task: 't1', kind }]);
  expect(findNotification(overview('running'), overview('idle')).body).toBe(body);
});
