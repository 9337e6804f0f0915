// `npm run eval -- MODEL` gives a model the jobs in eval/jobs, and prints how many it did.
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { Failure, getErrorMessage } from '../electron/protocol/failure.ts';
import { Guesthouse } from './eval/guesthouse.ts';
import { countPassed, describeResult, formatResults } from './eval/report.ts';
import { type Job, type JobResult, runJob } from './eval/run-job.ts';
import { bundle } from './steps/bundle.ts';
import { log, ROOT, runScript } from './steps/run.ts';
import { prepareVm } from './steps/vm.ts';

const USAGE =
  'npm run eval -- PROVIDER/NAME|FILE.gguf [JOB|KIND]... [--steps COUNT] [--json] [--cli FILE] [--isolation vm|fence]';

interface Arguments {
  model: string;
  /** Names of jobs or of their kinds. With none, all jobs run. */
  names: string[];
  steps: number;
  json: boolean;
  cli?: string;
  isolation: string;
}

/** npm runs a script in the project's folder, and not in the one where the user typed the path. */
function resolveTyped(path: string): string {
  return resolve(process.env.INIT_CWD ?? '', path);
}

function readArguments(): Arguments {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: {
        steps: { type: 'string', default: '30' },
        json: { type: 'boolean', default: false },
        cli: { type: 'string' },
        isolation: { type: 'string', default: 'vm' },
      },
    });
    const [model, ...names] = positionals;
    const steps = Number(values.steps);
    if (!model) throw new Error('Name a model');
    if (!Number.isInteger(steps) || steps < 1) throw new Error('--steps must be a whole number above 0');
    if (!['vm', 'container', 'fence'].includes(values.isolation))
      throw new Error('--isolation must be vm, container or fence');
    return { ...values, model, names, steps };
  } catch (error) {
    throw new Failure('usage', `${getErrorMessage(error)}.\nUsage: ${USAGE}`);
  }
}

function selectJobs(jobs: readonly Job[], names: readonly string[]): Job[] {
  const known = [...new Set(jobs.flatMap(({ kind, name }) => [kind, name]))];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new Failure('usage', `There is no job "${unknown}". Name any of: ${known.join(', ')}.`);
  return jobs.filter(({ name, kind }) => names.length === 0 || names.includes(name) || names.includes(kind));
}

await runScript(async () => {
  const { names, steps, json, cli, isolation, ...given } = readArguments();
  if (!cli) await bundle();
  if (!cli && isolation === 'vm') await prepareVm();

  await using resources = new AsyncDisposableStack();
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-eval-data-')));
  resources.defer(() => rmSync(scratch, { recursive: true, force: true }));
  const jobsPackage = join(scratch, 'jobs');
  cpSync(join(ROOT, 'scripts', 'eval', 'jobs'), jobsPackage, { recursive: true });
  const guesthouse = new Guesthouse({
    cli: cli ? resolveTyped(cli) : join(ROOT, 'dist', 'cli.js'),
    home: join(scratch, 'data'),
    jobsPackage,
    isolation,
  });
  resources.defer(() => guesthouse.call('engine', 'stop'));
  // Ctrl-C arrives twice, since the bootstrap script forwards it too.
  const interrupt = (): void => {
    if (!resources.disposed) void resources.disposeAsync().finally(() => process.exit(130));
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);

  const { model } = /\.gguf$/i.test(given.model)
    ? await guesthouse.call<{ model: string }>('local', 'add', resolveTyped(given.model))
    : given;
  const originals = join(scratch, 'originals');
  mkdirSync(originals);
  const jobs = selectJobs(
    await guesthouse.runJobsCommand([originals], ['create', 'originals'], { apply: true }),
    names,
  );

  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-eval-')));
  log(`Each job's files and chat are kept in ${folder}.`);
  const results: JobResult[] = [];
  for (const job of jobs) {
    const result = await runJob(guesthouse, job, { model, steps, originals, results: folder });
    results.push(result);
    log(`${results.length}/${jobs.length} ${describeResult(result)}`);
  }
  const summary = { model, steps, folder, passed: countPassed(results), jobs: results };
  console.log(json ? JSON.stringify(summary) : `\n${formatResults(results)}`);
  return 0;
});
