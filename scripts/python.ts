import { globSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { Failure } from '../electron/protocol/failure.ts';
import { runPython, testSkills } from './steps/python.ts';
import { main, ROOT } from './steps/run.ts';

function checkedFiles(): string[] {
  const unchecked = readFileSync(join(ROOT, 'scripts/python/unchecked.txt'), 'utf8').split(/\r?\n/);
  const files = globSync('{e2e,electron,renderer,scripts,vm-images}/**/*.py', { cwd: ROOT });
  return files.map((file) => file.replaceAll(sep, '/')).filter((file) => !unchecked.includes(file));
}

const isSource = (file: string): boolean => !file.startsWith('e2e/') && !file.includes('/testing/');

await main(async () => {
  switch (process.argv[2]) {
    case 'lint':
      return runPython('ruff', ['check', '--quiet', ...checkedFiles()]);
    case 'typecheck':
      return runPython('mypy', ['--no-error-summary', ...checkedFiles().filter(isSource)]);
    case 'test':
      return testSkills();
    default:
      throw new Failure('usage', 'Say lint, typecheck or test.');
  }
});
