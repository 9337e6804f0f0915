import { expect, test } from 'vitest';
import { listProgramCandidates } from './child-process.ts';

const DOCK = { PATH: '/usr/bin:/bin' };

test.each(['git', 'python3'])('on macOS, the real %s is looked for in place of its stub', (name) => {
  const real = [
    `/var/db/xcode_select_link/usr/bin/${name}`,
    `/Applications/Xcode.app/Contents/Developer/usr/bin/${name}`,
    `/Library/Developer/CommandLineTools/usr/bin/${name}`,
  ];
  const others = ['/bin', '/opt/homebrew/bin', '/usr/local/bin'].map((folder) => `${folder}/${name}`);
  expect(listProgramCandidates(name, 'darwin', DOCK)).toEqual([...real, ...others]);
  expect(listProgramCandidates(`/usr/bin/${name}`, 'darwin', DOCK)).toEqual(real);
  expect(listProgramCandidates(name, 'linux', DOCK)[0]).toBe(`/usr/bin/${name}`);
});

test("DEVELOPER_DIR comes first, and the system's own programs stay where they are", () => {
  const env = { ...DOCK, DEVELOPER_DIR: '/Applications/Beta.app' };
  expect(listProgramCandidates('git', 'darwin', env)[0]).toBe('/Applications/Beta.app/Contents/Developer/usr/bin/git');
  expect(listProgramCandidates('rsync', 'darwin', env)[0]).toBe('/usr/bin/rsync');
});
