import { spawnSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../electron/protocol/failure.ts';
import { log, ROOT, run } from './run.ts';
import { ensureSystemPackages, type SystemPackage } from './system.ts';

const WINDOWS = process.platform === 'win32';
const SYSTEM_PYTHON = WINDOWS ? 'python' : 'python3';
const REQUIREMENTS = join(ROOT, 'scripts/python/requirements.txt');
const ENVIRONMENT = join(ROOT, 'node_modules/.cache/python');
const PYTHON = join(ENVIRONMENT, WINDOWS ? 'Scripts/python.exe' : 'bin/python');

const succeeds = (python: string, code: string): boolean => spawnSync(python, ['-c', code]).status === 0;

export const PYTHON_VENV: SystemPackage = {
  package: 'python3-venv',
  purpose: "installs ruff, mypy and what the skills' tests need",
  isInstalled: () => succeeds(SYSTEM_PYTHON, 'import ensurepip'),
};

/** Installs the pinned packages into a virtual environment, unless it has them and its Python still runs. */
async function ensureEnvironment(): Promise<void> {
  const stampFile = join(ENVIRONMENT, 'installed.txt');
  const wanted = await readFile(REQUIREMENTS, 'utf8');
  if ((await readFile(stampFile, 'utf8').catch(() => '')) === wanted && succeeds(PYTHON, 'import lxml')) return;
  await ensureSystemPackages([PYTHON_VENV]);
  if (!succeeds(SYSTEM_PYTHON, 'import sys; assert sys.version_info >= (3, 11)')) {
    throw new Failure('usage', `The Python checks and tests need ${SYSTEM_PYTHON} to be Python 3.11 or later.`);
  }
  log('Installing the Python tools...');
  const install = [
    '-m',
    'pip',
    'install',
    '--quiet',
    '--no-compile',
    '--disable-pip-version-check',
    '-r',
    REQUIREMENTS,
  ];
  if ((await run(SYSTEM_PYTHON, ['-m', 'venv', '--clear', ENVIRONMENT])) || (await run(PYTHON, install))) {
    throw new Failure('usage', 'The Python tools could not be installed. Check your connection, then try again.');
  }
  await writeFile(stampFile, wanted);
}

/** Runs a module in the virtual environment, and returns its exit status. */
export async function runPython(module: string, args: readonly string[]): Promise<number> {
  await ensureEnvironment();
  const env = {
    ...process.env,
    PYTHONPATH: join(ROOT, 'vm-images/guest'),
    // Bytecode beside the guest's scripts would be sent to every VM, but without any bytecode each start takes a
    // second.
    PYTHONPYCACHEPREFIX: join(ENVIRONMENT, 'bytecode'),
    PYTHONDONTWRITEBYTECODE: '',
  };
  return run(PYTHON, ['-m', module, ...args], { env });
}

export function testSkills(): Promise<number> {
  return runPython('unittest', ['discover', '--buffer', '--start-directory', 'e2e/skills']);
}
