import { join } from 'node:path';
import { type DoctorResult, gradeCheck } from '../../protocol/doctor.ts';
import { escapeHidden } from '../../protocol/text/hidden-characters.ts';
import { readTextOr } from '../base/files.ts';
import { MachineLog } from '../sandbox/machine-log.ts';
import { createAnonymiser, omitPrivateDetail } from './anonymise.ts';
import { readEngineErrors } from './engine-log.ts';
import { checkLastStart } from './last-start.ts';
import { createRedactor, findSecrets } from './redact.ts';

const MAX_LOG_ENTRIES = 60;
const PREFACE = [
  'Keys and whatever looks like one, your paths, addresses, and the names of your account, computer and proxy are removed.',
  'No chat or file is put in, but the last output of a sandbox that failed to start is. Read it before you hand it on.',
];

/** Reads the secrets in the data folder. The keychain is left alone: it might prompt, and no check has read from it. */
async function readStoredSecrets(home: string): Promise<string[]> {
  const text = await readTextOr(join(home, 'secrets.json'), '');
  // The file may be damaged, and a value may be a key with its address or a whole definition. So every word that looks
  // like a key is taken.
  return text.match(/(?=[\w.~+/=-]*\d)[\w.~+/=-]{12,}/g) ?? [];
}

/** Builds a report that is safe to share. `variables` are the model's, which the engine keeps out of `process.env`. */
export async function buildReport(
  examination: DoctorResult,
  { home, cache }: { home: string; cache: string },
  variables: Readonly<Record<string, string | undefined>>,
): Promise<string> {
  const redact = createRedactor([
    ...findSecrets(process.env),
    ...findSecrets(variables),
    ...(await readStoredSecrets(home)),
  ]);
  const anonymise = createAnonymiser({ [redact(home)]: '[data folder]', [redact(cache)]: '[cache]' });
  // Secrets are hidden first, since a secret that anonymising had cut in two would no longer be recognised.
  const formatItem = (text: string): string => escapeHidden(anonymise(redact(text))).replaceAll('\n', '\n    ');
  const log = new MachineLog(home).read().map(omitPrivateDetail);
  const checks = examination.checks.map((check) =>
    check.name === 'last-start' ? { ...check, ...checkLastStart(log) } : check,
  );
  const sections: Record<string, string[]> = {
    Versions: Object.entries(examination.versions).map(([name, version]) => `${name}: ${version}`),
    Checks: checks.map((check) => `${gradeCheck(check)} ${check.name}: ${check.detail}`),
    Isolation: examination.isolation.map((each) => JSON.stringify(each)),
    'Never run by the project': examination.unverified,
    Sandboxes: log
      .slice(-MAX_LOG_ENTRIES)
      .map(({ at, task, event, code, detail }) => `${at} ${task} ${event}${code ? ` (${code})` : ''}: ${detail}`),
    "The engine's faults": await readEngineErrors(join(home, 'engine.log')),
  };
  const body = Object.entries(sections).flatMap(([title, lines]) => [
    `\n## ${title}\n`,
    ...(lines.length > 0 ? lines.map(formatItem) : ['None.']),
  ]);
  return [`# Guesthouse report, ${new Date().toISOString()}\n`, ...PREFACE, ...body, ''].join('\n');
}
