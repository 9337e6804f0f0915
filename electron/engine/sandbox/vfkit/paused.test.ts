import { expect, test, vi } from 'vitest';
import { PausedGuestCache } from './paused.ts';

test.each([
  ["a draft's drives that its task does not need", [], true],
  ['the drive that is needed', ['codex'], true],
  ['no drive for an agent that was installed since', ['gemini'], false],
])('a paused guest with %s', async (_, needed, resumes) => {
  const cache = new PausedGuestCache();
  const guest = { vfkit: { stop: vi.fn() }, drives: ['claude', 'codex'] };
  await cache.keep(guest, 'task', 'key');
  expect(await cache.take('task', 'key', needed)).toBe(resumes ? guest : null);
  expect(guest.vfkit.stop).toHaveBeenCalledTimes(resumes ? 0 : 1);
});
