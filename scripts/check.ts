// `npm run check` runs every linter and type checker. With `-- --fix`, it also formats and applies the safe fixes.
import { Failure } from '../electron/protocol/failure.ts';
import { chooseFiles } from './check/files.ts';
import { runPython } from './steps/python.ts';
import { log, ROOT, run, runScript } from './steps/run.ts';
import { ensureSystemPackages, packageForProgram } from './steps/system.ts';

type Stage = () => Promise<number>;

async function runShellCheck(files: readonly string[]): Promise<number> {
  await ensureSystemPackages([packageForProgram('shellcheck', 'shellcheck', 'checks the shell scripts')]);
  return run('shellcheck', ['--external-sources', '--', ...files]);
}

/** The packages' own entry points are run by Node, since their launchers on Windows need a shell. */
function runPackage(entry: string, ...args: string[]): Promise<number> {
  return run(process.execPath, [`node_modules/${entry}`, ...args]);
}

function listStages(fix: boolean): Record<string, Stage> {
  const { ruff, mypy, shellcheck } = chooseFiles(ROOT);
  const typeCheck = (project: string): Promise<number> => runPackage('typescript/bin/tsc', '-p', project);
  // A checker without files is skipped. ruff would otherwise check the whole checkout, and the others would fail.
  const onFiles = (files: string[], stage: Stage): Stage => (files.length > 0 ? stage : async () => 0);
  return {
    Biome: () => runPackage('@biomejs/biome/bin/biome', 'check', '--error-on-warnings', ...(fix ? ['--write'] : [])),
    'TypeScript (Node)': () => typeCheck('tsconfig.json'),
    'TypeScript (shell)': () => typeCheck('electron/shell'),
    'TypeScript (renderer)': () => typeCheck('renderer'),
    'ruff check': onFiles(ruff, () => runPython('ruff', ['check', '--quiet', ...(fix ? ['--fix'] : []), ...ruff])),
    'ruff format': onFiles(ruff, () => runPython('ruff', ['format', ...(fix ? [] : ['--check']), ...ruff])),
    mypy: onFiles(mypy, () => runPython('mypy', ['--no-error-summary', ...mypy])),
    ShellCheck: onFiles(shellcheck, () => runShellCheck(shellcheck)),
  };
}

/** A stage whose tool cannot be installed counts as failed, and the other stages still run. */
async function passes(stage: Stage): Promise<boolean> {
  try {
    return (await stage()) === 0;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    log(error.message);
    return false;
  }
}

await runScript(async () => {
  const args = process.argv.slice(2);
  const unknown = args.find((arg) => arg !== '--fix');
  if (unknown)
    throw new Failure('usage', `Unknown option ${unknown}. Use "npm run check" or "npm run check -- --fix".`);
  const failed: string[] = [];
  for (const [name, stage] of Object.entries(listStages(args.includes('--fix')))) {
    log(`> ${name}`);
    if (!(await passes(stage))) failed.push(name);
  }
  log(failed.length > 0 ? `\nThese stages failed: ${failed.join(', ')}.` : '\nAll checks passed.');
  return failed.length > 0 ? 1 : 0;
});
