import { availableParallelism, cpus, loadavg, release } from 'node:os';
import { parseArgs } from 'node:util';
import { Failure, getErrorMessage } from '../electron/protocol/failure.ts';
import { runApplyScenario } from './bench/apply.ts';
import { chatScenario } from './bench/chat.ts';
import { runContainerScenario } from './bench/containers.ts';
import { runFirstScenario, runGigabytesScenario, runSecondScenario } from './bench/first-copy.ts';
import { runCommandScenario, runHugeScenario, runLargeScenario } from './bench/folders.ts';
import { runSchedulesScenario } from './bench/idle.ts';
import { runListingScenario } from './bench/listing.ts';
import { formatResultTable, type ResultRow } from './bench/report.ts';
import { reviewScenario } from './bench/review.ts';
import { measureStalls } from './bench/stalls.ts';
import { runStartScenario } from './bench/start.ts';
import { runSurveyScenario } from './bench/survey.ts';
import { runWorkScenario } from './bench/work.ts';
import { type BenchSettings, createWorkspace, type Workspace } from './bench/workspace.ts';
import { bundle } from './steps/bundle.ts';
import { log, runScript } from './steps/run.ts';
import { DOCKER_PACKAGE, PODMAN_PACKAGES } from './steps/runtimes.ts';
import { packageForProgram, type SystemPackage } from './steps/system.ts';
import { CHROMIUM, prepareVm } from './steps/vm.ts';

const SSH = packageForProgram('ssh', 'openssh-client', "is the baseline's client");
const BUBBLEWRAP = packageForProgram('bwrap', 'bubblewrap', 'gives the floor of what a command costs');

type RunScenario = (workspace: Workspace, settings: BenchSettings) => Promise<ResultRow[]>;

const SCENARIOS = new Map<string, { needs: SystemPackage[]; runScenario: RunScenario }>([
  ['start', { needs: [SSH], runScenario: runStartScenario }],
  ['podman', { needs: PODMAN_PACKAGES, runScenario: (...given) => runContainerScenario('podman', ...given) }],
  ['docker', { needs: [DOCKER_PACKAGE], runScenario: (...given) => runContainerScenario('docker', ...given) }],
  ['schedules', { needs: [BUBBLEWRAP], runScenario: runSchedulesScenario }],
  ['first', { needs: [SSH], runScenario: runFirstScenario }],
  ['second', { needs: [], runScenario: runSecondScenario }],
  ['gigabytes', { needs: [], runScenario: runGigabytesScenario }],
  ['work', { needs: [], runScenario: runWorkScenario }],
  ['command', { needs: [SSH, BUBBLEWRAP], runScenario: runCommandScenario }],
  ['huge', { needs: [], runScenario: runHugeScenario }],
  ['large', { needs: [], runScenario: runLargeScenario }],
  ['listing', { needs: [], runScenario: runListingScenario }],
  ['apply', { needs: [], runScenario: runApplyScenario }],
  ['survey', { needs: [], runScenario: runSurveyScenario }],
  ['chat', { needs: [CHROMIUM], runScenario: (workspace) => measureStalls(chatScenario, workspace) }],
  ['review', { needs: [CHROMIUM], runScenario: (workspace) => measureStalls(reviewScenario, workspace) }],
]);
const USAGE = `npm run bench -- [--json] [--runs COUNT] [--scale FACTOR] [${[...SCENARIOS.keys()].join('] [')}]`;

function readArguments(): BenchSettings & { json: boolean; names: string[] } {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { json: { type: 'boolean' }, runs: { type: 'string' }, scale: { type: 'string' } },
    });
    const [runs, scale] = [Number(values.runs ?? 3), Number(values.scale ?? 1)];
    if (!Number.isInteger(runs) || runs < 1 || runs > 15) throw new Error('--runs must be a whole number from 1 to 15');
    if (!(scale > 0 && scale <= 4)) throw new Error('--scale must be above 0 and at most 4');
    const unknown = positionals.find((name) => !SCENARIOS.has(name));
    if (unknown !== undefined) throw new Error(`There is no scene "${unknown}"`);
    return { runs, scale, json: values.json ?? false, names: positionals };
  } catch (error) {
    throw new Failure('usage', `${getErrorMessage(error)}.\nUsage: ${USAGE}`);
  }
}

await runScript(async () => {
  const { json, names, ...settings } = readArguments();
  const scenarios = [...SCENARIOS].filter(([name]) => names.length === 0 || names.includes(name));
  await bundle();
  await prepareVm([...new Set(scenarios.flatMap(([, { needs }]) => needs))]);
  const machine = { processor: cpus()[0]?.model, cores: availableParallelism(), kernel: release(), load: loadavg()[0] };
  const rows: (ResultRow & { scene: string })[] = [];
  const failures: { scene: string; message: string }[] = [];
  await using all = new AsyncDisposableStack();
  // Ctrl-C arrives twice, since the bootstrap script forwards it too.
  const interrupt = (): void => {
    if (!all.disposed) void all.disposeAsync().finally(() => process.exit(130));
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);

  /** Records a scenario's failure and does not throw, so that the other scenarios still give their figures. */
  async function runAndRecord(scene: string, runScenario: RunScenario): Promise<void> {
    log(`Playing "${scene}"...`);
    const started = Date.now();
    try {
      await using resources = all.use(new AsyncDisposableStack());
      for (const row of await runScenario(createWorkspace(resources), settings)) rows.push({ scene, ...row });
    } catch (error) {
      failures.push({ scene, message: getErrorMessage(error) });
      console.error(error);
    }
    log(`"${scene}" took ${Math.round((Date.now() - started) / 1000)} s.`);
  }

  for (const [scene, { runScenario }] of scenarios) await runAndRecord(scene, runScenario);
  const heading = `${machine.cores} cores of ${machine.processor}, with a load of ${machine.load?.toFixed(1)} at the start.`;
  const broken = failures.map(({ scene, message }) => `\n"${scene}" failed: ${message}`).join('');
  console.log(
    json
      ? JSON.stringify({ machine, ...settings, rows, failures })
      : `\n${heading}\n\n${formatResultTable(rows)}${broken}`,
  );
  return failures.length > 0 || rows.some(({ met }) => met === false) ? 1 : 0;
});
