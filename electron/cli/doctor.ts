import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { engineNode, reachEngine } from '../client/engine.ts';
import { cacheFolder, dataFolder } from '../client/places.ts';
import { openSession } from '../client/session.ts';
import { Failure, messageOf } from '../protocol/failure.ts';
import { type Examination, gradeOf } from '../protocol/machine.ts';
import type { Params } from '../protocol/methods.ts';
import { visibleLine } from '../protocol/visible.ts';
import { absolute } from './arguments.ts';
import { APP_ROOT } from './connection.ts';
import { describeIsolation, gradeOfIsolation } from './isolation.ts';
import { EXIT, print } from './output.ts';
import { unlessSilent } from './silence.ts';

type Request = Params<'doctor/run'>;

async function askEngine(request: Request): Promise<Examination> {
  const socket = await reachEngine(APP_ROOT);
  const { peer, close } = await unlessSilent(socket, openSession(socket, 'cli'));
  const examination = await peer.call('doctor/run', request).finally(close);
  if (examination.versions) return examination;
  throw new Failure('engine_outdated', 'The engine that is running is an older one. Run "guesthouse engine stop".');
}

async function examineAlone(request: Request, failure: string): Promise<Examination> {
  const whole = JSON.stringify({ ...request, home: dataFolder(), cache: cacheFolder(), failure });
  try {
    const { stdout } = await promisify(execFile)(engineNode(APP_ROOT), [
      join(APP_ROOT, 'dist', 'doctor-main.js'),
      whole,
    ]);
    return JSON.parse(stdout);
  } catch {
    const detail = `Guesthouse's own files in ${APP_ROOT} are missing or damaged. Install it again, or in a checkout run "npm run setup".`;
    const checks = [
      { name: 'engine', ok: false, detail: failure },
      { name: 'installation', ok: false, detail },
    ];
    return { isolation: [], accelerator: null, checks, versions: {}, unverified: [] };
  }
}

function describe({ checks, isolation, unverified }: Examination): string[] {
  const rows = [
    ...checks.map((check) => ({ ...check, grade: gradeOf(check) })),
    ...isolation.map((report) => ({
      name: report.name,
      grade: gradeOfIsolation(report),
      detail: describeIsolation(report).join('\n'),
    })),
  ];
  const width = Math.max(...rows.map(({ name }) => name.length));
  return [
    ...rows.flatMap(({ grade, name, detail }) => {
      const start = `${grade.padEnd(7)}  ${name.padEnd(width)}  `;
      return detail.split('\n').map((line, index) => (index ? ' '.repeat(start.length) : start) + visibleLine(line));
    }),
    ...(unverified.length > 0 ? ['', 'Never run by the project:', ...unverified.map((line) => `- ${line}`)] : []),
  ];
}

async function save(path: string, text: string): Promise<void> {
  await writeFile(path, text, { flag: 'wx', mode: 0o600 }).catch((error) => {
    const why = error.code === 'EEXIST' ? 'it exists already' : messageOf(error);
    throw new Failure('file_refused', `${path} was not written: ${why}. Choose another name.`);
  });
}

export async function doctor(options: { recheck?: boolean; report?: string }): Promise<void> {
  const path = options.report === undefined ? null : absolute(options.report);
  const request = { recheck: options.recheck, report: path !== null, selfTest: true };
  const { report, ...examination } = await askEngine(request).catch((error) => examineAlone(request, messageOf(error)));
  if (path && report) await save(path, report);
  const saved = report ? `The report is in ${path}. Read it before you hand it on.` : 'No report could be made.';
  print({ ...examination, ...(path && { report: report ? path : null }) }, [
    ...describe(examination),
    ...(path ? ['', saved] : []),
  ]);
  if (examination.checks.some(({ ok }) => !ok)) process.exitCode = EXIT.failed;
}
