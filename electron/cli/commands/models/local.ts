import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { Failure, failedWith } from '../../../protocol/failure.ts';
import { formatBytes } from '../../../protocol/format.ts';
import {
  isDownloading,
  type LocalModel,
  type LocalStatus,
  listModelOffers,
  SMALL_MODEL_WARNING,
  SUGGESTED_MODELS,
} from '../../../protocol/local-models.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import { parseWholeNumber, resolveUserPath } from '../../arguments.ts';
import { call } from '../../connection.ts';
import { formatTable, print, printNote } from '../../output.ts';

const POLL_MS = 200;

function stripLocalPrefix(name: string): string {
  return name.replace(/^local\/(?=[^/]+$)/, '');
}

function describeProgress({ state, received, bytes }: LocalModel): string {
  const partial = state === 'downloading' || state === 'paused';
  return partial ? `${state}, ${formatBytes(received)} of ${formatBytes(bytes)}` : `${state}, ${formatBytes(bytes)}`;
}

function formatStatus({ program, models, running, context }: LocalStatus): string[] {
  const rows = models.map((model) => [
    `local/${model.name}`,
    `${describeProgress(model)}${running?.name === model.name ? ', in memory' : ''}`,
    model.problem ?? model.source,
  ]);
  const offers = listModelOffers(models).map(({ label, bytes, licence, source }) => [
    `  ${label}`,
    `${formatBytes(bytes)}, ${licence}`,
    source,
  ]);
  return [
    ...formatTable(rows, `No local model yet. "guesthouse local download" gets ${SUGGESTED_MODELS[0].label}.`),
    ...(offers.length > 0 ? ['', 'On offer:', ...formatTable(offers)] : []),
    '',
    program.advice ?? `Run by ${program.path}, with a context of up to ${context.toLocaleString('en')} tokens.`,
  ];
}

async function printStatus(): Promise<void> {
  const status = await call('local/read', {});
  print(status, formatStatus(status));
}

/** Shows a download's progress until it finishes or stops. Ctrl-C pauses it. */
async function followDownload(name: string): Promise<LocalModel> {
  const pause = (): void => void call('local/pause', { name }).catch(() => {});
  process.once('SIGINT', pause).once('SIGTERM', pause);
  for (let shown = ''; ; await sleep(POLL_MS)) {
    const model = (await call('local/read', {})).models.find((each) => each.name === name);
    if (!model || !isDownloading(model)) {
      process.off('SIGINT', pause).off('SIGTERM', pause);
      if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
      if (!model) throw new Failure('stopped', 'The download was removed.');
      return model;
    }
    const line = escapeLine(`${name}: ${describeProgress(model)}`);
    // Without a terminal, one line is printed for each tenth of the download.
    const step = `${model.state} ${Math.floor((10 * model.received) / model.bytes)}`;
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${line.slice(1 - process.stderr.columns)}`);
    else if (step !== shown) printNote(line);
    shown = step;
  }
}

async function printModelReady(name: string): Promise<void> {
  const [{ program }, { model }] = await Promise.all([call('local/read', {}), call('model/read', {})]);
  const id = `local/${name}`;
  const use = model === id ? 'New tasks use it.' : `Pass --model ${id}, or run "guesthouse models use ${id}".`;
  print({ model: id }, `${id} is here. ${use}`);
  if (program.advice) printNote(program.advice);
}

async function downloadModel(
  wanted: string | undefined,
  options: { force?: boolean; detach?: boolean },
): Promise<void> {
  const source = stripLocalPrefix(wanted ?? SUGGESTED_MODELS[0].source);
  const { name } = await call('local/download', { source, force: options.force }).catch((error: unknown) => {
    if (!failedWith(error, 'memory_too_small')) throw error;
    throw new Failure(error.code, `${error.message} Add --force to download it anyway.`);
  });
  if (SUGGESTED_MODELS.some((offer) => offer.source === source)) printNote(SMALL_MODEL_WARNING);
  if (options.detach) return print({ model: `local/${name}` }, 'It is under way. "guesthouse local" shows how far.');
  const { state, problem } = await followDownload(name);
  if (problem) throw new Failure('download_failed', problem);
  if (state !== 'ready') throw new Failure('stopped', `Paused. "guesthouse local download ${name}" goes on from here.`);
  await printModelReady(name);
}

export function addLocalCommands(program: Command): void {
  const group = program.command('local').description('get and manage models that run on this computer');
  group.command('list', { isDefault: true }).description('show them, and those on offer').action(printStatus);
  group
    .command('download')
    .description(`download ${SUGGESTED_MODELS[0].label}, or another model; also resumes`)
    .argument('[source]', "OWNER/REPOSITORY/FILE.gguf on Hugging Face, or a paused model's name")
    .option('--force', 'even if memory seems too small for it')
    .option('--detach', 'return once it is under way')
    .action(downloadModel);
  group
    .command('add')
    .description('use a GGUF file of your own, where it is')
    .argument('<file>', 'the file', resolveUserPath)
    .action(async (path: string) => printModelReady((await call('local/add', { path })).name));
  for (const [verb, description, done] of [
    ['pause', 'stop a download, and keep what has arrived', 'Paused.'],
    ['remove', 'delete a download; a file of your own is only forgotten', 'Removed.'],
  ] as const) {
    group
      .command(`${verb} <name>`)
      .description(description)
      .action(async (name: string) => {
        await call(`local/${verb}`, { name: stripLocalPrefix(name) });
        print({ model: `local/${stripLocalPrefix(name)}` }, done);
      });
  }
  group
    .command('install')
    .description('get llama.cpp through Homebrew or conda-forge')
    .action(async () => {
      const { installer } = (await call('local/read', {})).program;
      if (installer) printNote(`Installing llama.cpp with ${installer}. This can take some minutes.`);
      await call('local/install', {});
      await printStatus();
    });
  group
    .command('set')
    .description('change how models are run')
    .option('--program <path>', 'llama-server; "" for the one on PATH', (path) => path && resolveUserPath(path))
    .option('--context <tokens>', 'how much a model keeps in view', parseWholeNumber)
    .action((options: { program?: string; context?: number }) => call('local/configure', options).then(printStatus));
  group
    .command('unload')
    .description("free the model's memory now")
    .action(() => call('local/unload', {}).then(printStatus));
}
