import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryDirectory } from '../testing/tree.ts';
import { createHookCautions } from './hook-files.ts';

const PATHS = ['a.txt', 'hooks', 'hooks/send', 'Hooks/JSON.py', 'hooks-old/x', 'my bin/send', 'link'];
const HOOKS = ['hooks', 'hooks/send', 'Hooks/JSON.py'];

test.each([
  ['~/work/hooks/send', HOOKS],
  ['jq .title|python3 "$HOME/work/hooks/send"; true', HOOKS],
  ["sh -c 'cd ~ && work/hooks/send'", HOOKS],
  ['curl --config=HOME/work/hooks/send', HOOKS],
  ['cat ~/work/hooks/*.sh | sh', HOOKS],
  ['~/work/a.txt', ['a.txt']],
  ['HOME/work/my\\ bin/send', ['my bin/send']],
  ["'HOME/work/my bin/send' now", ['my bin/send']],
  // Links that lead into the folder, and one that leads through it.
  ['~/bin/inward', HOOKS],
  ['inward --now', HOOKS],
  ['~/bin/through', ['link']],
  ['~/work/send', PATHS],
  ['cat >> ~/events.jsonl', []],
  ['curl -d @- https://example.test/work/hooks', []],
])('the hook %s guards %j', (line, guarded) => {
  const home = realpathSync(temporaryDirectory());
  vi.stubEnv('HOME', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const folder of ['bin', 'work/hooks', 'work/my bin']) mkdirSync(join(home, folder), { recursive: true });
  for (const file of ['hooks/send', 'my bin/send', 'send']) writeFileSync(join(home, 'work', file), '');
  symlinkSync('../work/hooks/send', join(home, 'bin/inward'));
  symlinkSync(join(home, 'work/link'), join(home, 'bin/through'));
  symlinkSync('../bin/real', join(home, 'work/link'));
  const cautions = createHookCautions({ command: line.replace(/(?<!\$)HOME/, home), searchPath: [join(home, 'bin')] });
  expect(PATHS.filter((path) => cautions(join(home, 'work'), path).length > 0)).toEqual(guarded);
});

test('a folder on the search path is guarded, since a new program there could take the place of another', () => {
  const cautions = createHookCautions({ command: 'curl', searchPath: ['/nowhere/work/bin'] });
  expect(['bin/curl', 'src/curl'].map((path) => cautions('/nowhere/work', path).length)).toEqual([1, 0]);
});
