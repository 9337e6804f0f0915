import { expect, test } from 'vitest';
import { TASK, World } from '../folders/testing/world.ts';
import { OTHER_HOSTS, TrafficLog } from './traffic.ts';

test('a full log goes on counting its hosts, and counts further allowed hosts together', () => {
  using world = new World();
  const log = new TrafficLog(world.stores.db, TASK);
  for (let host = 0; host < 10_003; host++) log.add({ host: `${host}.example`, port: 443 }, 'allowed', { sent: 1 });
  log.save();
  log.add({ host: '0.example', port: 443 }, 'allowed', { sent: 1 });
  const rows = log.list();
  expect([rows.length, rows[0], rows.at(-1)]).toMatchObject([10_001, { sent: 2 }, { ...OTHER_HOSTS, sent: 3 }]);
});
