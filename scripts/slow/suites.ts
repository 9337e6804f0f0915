import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { getCacheFolder } from '../../electron/client/app-folders.ts';
import { listAcceleratorChoices } from '../../electron/engine/sandbox/vm/accelerator-setting.ts';
import { Failure } from '../../electron/protocol/failure.ts';
import { bundle } from '../steps/bundle.ts';
import { ROOT, run } from '../steps/run.ts';
import { DOCKER_PACKAGE, PODMAN_PACKAGES } from '../steps/runtimes.ts';
import { ensureSystemPackages, packageForFile, packageForProgram } from '../steps/system.ts';
import { CHROMIUM, prepareVm } from '../steps/vm.ts';

export interface Suite {
  /** This shows the arguments that may follow the suite's name. */
  usage?: string;
  /** The summary says in one line what the suite tests, and what it needs. */
  summary: string;
  run(args: string[]): Promise<number>;
}

/** Groups the files of e2e/ by the first word of their names, so that `packages` also has packages-private.slow.ts. */
function findTestFiles(pattern = /\.slow\.ts$/): Map<string, string[]> {
  const names = readdirSync(join(ROOT, 'e2e')).filter((name) => pattern.test(name));
  return Map.groupBy(names, (name) => name.replace(/[-.].*/, ''));
}

function runVitest(files: readonly string[], options: readonly string[], env = process.env): Promise<number> {
  const paths = files.map((name) => `e2e/${name}`);
  // Node starts Vitest, since on Windows its command is a batch file, which only a shell can start.
  return run(
    process.execPath,
    [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', ...paths, ...options, '--disable-console-intercept'],
    { env },
  );
}

/** The set-up runs in a process of its own, since the guest's architecture and the cache are read from `env` on import. */
async function testOnVm(files: readonly string[], options: readonly string[], env = process.env): Promise<number> {
  return (await run(process.execPath, [join(ROOT, 'scripts', 'setup.ts')], { env })) || runVitest(files, options, env);
}

/** `suite` may also name files that `npm test` runs on this computer's own architecture. */
function testOnArm64([suite = 'arm64', ...options]: string[]): Promise<number> {
  const files = findTestFiles(/\.(slow|test)\.ts$/).get(suite);
  if (!files) throw new Failure('usage', `No test file in e2e/ has "${suite}" as the first word of its name.`);
  // The arm64 image needs a cache of its own, since a clean-up deletes every image but the host's as outdated.
  const env = { ...process.env, GUESTHOUSE_GUEST_ARCH: 'arm64', GUESTHOUSE_CACHE: join(getCacheFolder(), 'arm64') };
  return testOnVm(files, options, env);
}

function testPlatform([accelerator = '', ...options]: string[]): Promise<number> {
  const known = listAcceleratorChoices().filter((choice) => choice !== 'auto');
  if (!known.some((choice) => choice === accelerator))
    throw new Failure('usage', `Name the accelerator that Guesthouse should choose here: ${known.join(', ')}.`);
  return testOnVm(['platform.slow.ts'], options, { ...process.env, GUESTHOUSE_TEST_ACCELERATOR: accelerator });
}

function testSoak([rounds = '200', seed = '1', ...rest]: string[]): Promise<number> {
  if (!/^[1-9]\d{0,4}$/.test(rounds) || !/^\d{1,15}$/.test(seed) || rest.length > 0)
    throw new Failure('usage', 'ROUNDS and SEED must be whole numbers, with 1 to 99,999 rounds.');
  const env = { ...process.env, GUESTHOUSE_SOAK_ROUNDS: rounds, GUESTHOUSE_SOAK_SEED: seed };
  return testOnVm(['soak.slow.ts'], [], env);
}

async function testUnderWine(options: string[]): Promise<number> {
  await bundle();
  await ensureSystemPackages([
    packageForProgram('wine', 'wine', 'runs Node for Windows'),
    packageForFile('/usr/share/doc/wine64', 'wine64', 'is its part for 64-bit programs'),
  ]);
  return runVitest(['wine.slow.ts'], options);
}

async function takePictures(): Promise<number> {
  await bundle();
  await prepareVm([CHROMIUM]);
  return run('playwright', ['test', '--config', 'e2e/ui/readme.config.ts']);
}

/** These describe the suites in e2e/. A suite without `run` runs on a VM, and passes its arguments on to Vitest. */
const E2E_SUITES: Record<string, Partial<Suite>> = {
  agents: {
    usage: '[-t AGENT]',
    summary: 'Claude Code, Codex, Gemini CLI and opencode on a mock model. Needs the network, to install them.',
  },
  arm64: {
    usage: '[SUITE]',
    summary: 'The contract, or another suite, on the arm64 image. Needs the network to build that.',
    run: testOnArm64,
  },
  browser: { summary: "The agent's browser in a VM, on a Vite project. Needs the network." },
  builder: { summary: 'Building the image in a VM, without root. Needs the network.' },
  clients: { summary: 'psql and Java reach a database through the gate. Needs the network, to install them.' },
  containers: {
    summary: 'Real packages in a container, on Podman and Docker. Needs the network and root.',
    run: async (options) => {
      await ensureSystemPackages([...PODMAN_PACKAGES, DOCKER_PACKAGE]);
      return testOnVm(['containers.slow.ts'], options);
    },
  },
  install: { summary: 'Global installs from a tarball and from a git URL. Needs the network.' },
  limits: { summary: 'A folder of 200,000 files and a file of 4 GB. Needs disk space for their copies.' },
  link: { summary: 'A crowded, a starved and a frozen guest. Needs taskset and chrt.' },
  local: { summary: 'Jobs on a real llama.cpp. Needs the network, for that and a model of 2.7 GB.' },
  mcp: { summary: 'Real MCP servers, one of them installed by npx. Needs the network.' },
  ocr: { summary: 'OCR in a language that the sandbox has to install first. Needs the network.' },
  packages: { summary: 'Small projects in each toolchain, PostgreSQL and containers. Needs the network.' },
  platform: {
    usage: 'ACCELERATOR',
    summary: 'The main job in a VM, on any system. Fails unless that accelerator is in force.',
    run: testPlatform,
  },
  smp: { summary: 'The link under load, on two emulated processors. Needs a few minutes.' },
  soak: {
    usage: '[ROUNDS] [SEED]',
    summary: 'Three working tasks, with kills. Needs half an hour for its 200 rounds.',
    run: testSoak,
  },
  upgrade: { summary: 'A machine on an image of an earlier layout. Needs a VM.' },
  whpx: { summary: "The choice of whpx's profile, with emulation in its place. Needs two processors." },
  wine: { summary: 'The engine and the CLI on Node for Windows. Needs Wine and the network.', run: testUnderWine },
};

/** The larger of these are imported on demand, since electron-builder and the engine take a while to load. */
const OTHER_SUITES: Record<string, Suite> = {
  package: {
    summary: 'Builds the deb, unpacks it and tests it. Needs Electron, apt and dpkg.',
    run: async () => (await import('./deb.ts')).testDeb(),
  },
  pictures: { summary: "Takes the README's pictures. Needs a VM and Chromium.", run: takePictures },
  sequences: {
    usage: '[COUNT] [SEED]',
    summary: "The folder writer's crash model, 10,000 times. Needs no VM.",
    run: async (args) => (await import('./sequences.ts')).testSequences(args),
  },
  smoke: {
    usage: 'PROGRAM',
    summary: 'The main job in an installed app. Needs the path of its program.',
    run: async ([app]) => (await import('./installed.ts')).smokeTest(app),
  },
};

/** Returns all slow suites by name, in alphabetical order. Those in e2e/ are found by their files. */
export function findSuites(): Map<string, Suite> {
  const found = [...findTestFiles()].map(([name, files]): [string, Suite] => [
    name,
    { summary: `Runs ${files.join(' and ')}. Needs a VM.`, run: (args) => testOnVm(files, args), ...E2E_SUITES[name] },
  ]);
  return new Map([...found, ...Object.entries(OTHER_SUITES)].sort(([a], [b]) => a.localeCompare(b)));
}
