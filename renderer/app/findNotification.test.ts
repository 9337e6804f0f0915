import { expect, test } from 'vitest';
import { findNotifications } from './findNotification.ts';

const item = (fields) => ({ task: 't1', schedule: null, title: 'Sort', group: 'waiting', detail: 'secret', ...fields });

test('each task or schedule with news is told once, by its summary alone', () => {
  const old = item({ event: 'a1', task: 't0', summary: 'Old.' });
  const news = [
    item({ event: 'e1', summary: '2 changes wait for your review.' }),
    item({ event: 'e1', group: 'trouble', summary: 'The turn failed.' }),
    item({ event: 'run_1', task: null, schedule: 's1', title: 'Daily', summary: 'A run could not start.' }),
  ];
  expect(findNotifications([old], [old, ...news])).toEqual([
    { subject: 't1', title: 'Sort', body: 'The turn failed.' },
    { subject: 's1', title: 'Daily', body: 'A run could not start.' },
  ]);
});

test('an offer that is replaced because its changes differ is no news', () => {
  expect(findNotifications([item({ id: 'a1', event: 'e1' })], [item({ id: 'a2', event: 'e1' })])).toEqual([]);
});
