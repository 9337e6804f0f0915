import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { getCacheFolder, getDataFolder } from '../../client/app-folders.ts';
import { connectOrStartEngine, findEngineNode } from '../../client/engine.ts';
import { notWritten } from '../../client/save-file.ts';
import { openSession } from '../../client/session.ts';
import { type DoctorResult, gradeCheck } from '../../protocol/doctor.ts';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { sortByStrength } from '../../protocol/isolation.ts';
import type { Params } from '../../protocol/methods.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { resolveUserPath } from '../arguments.ts';
import { APP_ROOT } from '../connection.ts';
import { withEngineTimeout } from '../engine-timeout.ts';
import { EXIT, print } from '../output.ts';
import { describeIsolation, gradeIsolation } from './isolation.ts';

type DoctorRequest = Params<'doctor/run'>;

async function runDoctorInEngine(request: DoctorRequest): Promise<DoctorResult> {
  const socket = await connectOrStartEngine(APP_ROOT);
  const { peer, close } = await withEngineTimeout(socket, openSession(socket, 'cli'));
  const examination = await peer.call('doctor/run', request).finally(close);
  if (examination.versions) return examination;
  throw new Failure('engine_outdated', 'The engine that is running is an older one. Run "guesthouse engine stop".');
}

async function runDoctorWithoutEngine(request: DoctorRequest, failure: string): Promise<DoctorResult> {
  const input = JSON.stringify({ ...request, home: getDataFolder(), cache: getCacheFolder(), failure });
  try {
    const { stdout } = await promisify(execFile)(findEngineNode(APP_ROOT), [
      join(APP_ROOT, 'dist', 'doctor-main.js'),
      input,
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

function formatDoctorResult({ checks, isolation, unverified }: DoctorResult): string[] {
  const rows = [
    ...checks.map((check) => ({ ...check, grade: gradeCheck(check) })),
    ...sortByStrength(isolation).map((report) => ({
      name: report.name,
      grade: gradeIsolation(report),
      detail: describeIsolation(report).join('\n'),
    })),
  ];
  const width = Math.max(...rows.map(({ name }) => name.length));
  return [
    ...rows.flatMap(({ grade, name, detail }) => {
      const start = `${grade.padEnd(7)}  ${name.padEnd(width)}  `;
      return detail.split('\n').map((line, index) => (index ? ' '.repeat(start.length) : start) + escapeLine(line));
    }),
    ...(unverified.length > 0 ? ['', 'Never run by the project:', ...unverified.map((line) => `- ${line}`)] : []),
  ];
}

async function saveReport(path: string, text: string): Promise<void> {
  await writeFile(path, text, { flag: 'wx', mode: 0o600 }).catch((error) => {
    throw notWritten(path, error);
  });
}

export async function runDoctor(options: { recheck?: boolean; report?: string }): Promise<void> {
  const path = options.report === undefined ? null : resolveUserPath(options.report);
  const request = { recheck: options.recheck, report: path !== null, selfTest: true };
  const { report, ...examination } = await runDoctorInEngine(request).catch((error) =>
    runDoctorWithoutEngine(request, getErrorMessage(error)),
  );
  if (path && report) await saveReport(path, report);
  const saved = report ? `The report is in ${path}. Read it before you hand it on.` : 'No report could be made.';
  print({ ...examination, ...(path && { report: report ? path : null }) }, [
    ...formatDoctorResult(examination),
    ...(path ? ['', saved] : []),
  ]);
  if (examination.checks.some(({ ok }) => !ok)) process.exitCode = EXIT.failed;
}
