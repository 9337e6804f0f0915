import { expect, onTestFinished, test, vi } from 'vitest';
import { GuestTimeZoneSync } from './timezone.ts';

test('a zone is sent once, again after a failure, and when it changes', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const sent = [];
  const failFirst = async (argv) => sent.push(argv.at(-1)) > 1;
  using keeper = new GuestTimeZoneSync(failFirst);
  for (const zone of ['Asia/Tokyo', 'Asia/Tokyo', 'Asia/Tokyo', 'Europe/Paris', 'Europe/Paris']) {
    vi.stubEnv('TZ', zone);
    await keeper.sync();
  }
  expect(sent).toEqual(['Asia/Tokyo', 'Asia/Tokyo', 'Europe/Paris']);
});
