import { expect, test } from 'vitest';
import { overviewOf } from '../engine/reducers.ts';
import { newsBetween } from './news.ts';

test.each([
  ['failed', 'interrupted', 'Interrupted. Send a message to go on.'],
  ['failed', 'failed', 'The turn failed.'],
  ['idle', 'complete', 'Finished.'],
])('a turn that leaves its task %s with the outcome %s is told as "%s"', (state, outcome, body) => {
  const overview = (task) => overviewOf([{ id: 't1', title: 'Sort the scans', ...task }], []);
  const news = newsBetween(overview({ state: 'running', outcome: null }), overview({ state, outcome }));
  expect(news).toEqual({ task: 't1', title: 'Sort the scans', body });
});
