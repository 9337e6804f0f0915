import { statSync } from 'node:fs';
import { Failure, getErrorMessage } from '../../../../protocol/failure.ts';
import { findProgram } from '../../../base/child-process.ts';
import { USE_WINDOWS_FALLBACKS } from '../../../base/windows.ts';
import { explainBubblewrapError } from '../../fence/bubblewrap-errors.ts';
import type { Accelerator } from '../profiles.ts';
import { findInstallationFiles } from './files.ts';
import type { LaunchConfig, Wrapper } from './launch.ts';
import { type ObservedLimits, runConfinementTrial, type TrialResult } from './trial.ts';

const TRIAL_DEADLINE_MS = 30_000;

/** Matches the prefix with which each wrapper reports an error of its own. */
export const WRAPPER_FAILED = /^(bwrap|landlock|sandbox-exec): /m;

/** The values of GUESTHOUSE_CONFINEMENT. `filter` is QEMU's own system call filter, with no wrapper. */
type Level = Wrapper['name'] | 'filter' | 'off';

/** Each platform's levels are listed strongest first. */
const LEVELS: Partial<Record<NodeJS.Platform, Level[]>> = {
  linux: ['bubblewrap', 'landlock', 'filter', 'off'],
  darwin: ['seatbelt', 'off'],
};

interface WrapperKind {
  label: string;
  /** Whether the wrapper installs our seccomp filter, which exists only for some processors. */
  usesSeccomp: boolean;
  getProgram(): string;
  installAdvice?: string;
  /** Explains an error that is the wrapper's own. It returns null for any other error. */
  explainError?(output: string, program: string): string | null;
}

export const WRAPPER_KINDS: Record<Wrapper['name'], WrapperKind> = {
  bubblewrap: {
    label: 'bubblewrap',
    usesSeccomp: true,
    getProgram: () => process.env.GUESTHOUSE_BWRAP || 'bwrap',
    installAdvice: 'Install the package bubblewrap.',
    explainError: (output, program) =>
      output.startsWith('bwrap:') ? explainBubblewrapError(program, output, undefined, '') : null,
  },
  landlock: {
    label: 'Landlock',
    usesSeccomp: true,
    getProgram: () => process.execPath,
    explainError: (output) =>
      /^landlock: .*not (implemented|supported)/.test(output)
        ? 'This kernel has no Landlock, or it is switched off.'
        : null,
  },
  seatbelt: { label: 'a Seatbelt profile', usesSeccomp: false, getProgram: () => '/usr/bin/sandbox-exec' },
};

function isWrapperName(level: Level): level is Wrapper['name'] {
  return level in WRAPPER_KINDS;
}

export interface Confinement {
  launcher: LaunchConfig;
  /** This is null if no trial succeeded. */
  observed: ObservedLimits | null;
  /** Sentences that say why nothing stronger is in force, or why nothing was observed, with the remedy. */
  reasons: string[];
}

/** Lists the levels to try, starting from the one that GUESTHOUSE_CONFINEMENT names. */
export function listConfinementLevels(platform: NodeJS.Platform, setting: string | undefined): Level[] {
  const all = LEVELS[platform] ?? ['off'];
  const first = setting ? all.indexOf(setting as Level) : 0;
  if (first >= 0) return all.slice(first);
  throw new Failure(
    'usage',
    `GUESTHOUSE_CONFINEMENT must be one of ${all.join(', ')} on this system, and is ${JSON.stringify(setting)}.`,
  );
}

/** Returns the wrapper, or a sentence that says why it is unavailable. */
function findWrapper(name: Wrapper['name']): Wrapper | string {
  const { usesSeccomp, getProgram, installAdvice = '' } = WRAPPER_KINDS[name];
  if (usesSeccomp && !['x64', 'arm64'].includes(process.arch))
    return `There is no system call filter for ${process.arch} processors.`;
  const program = findProgram(getProgram());
  return program ? { name, program } : `${getProgram()} was not found. ${installAdvice}`.trim();
}

function explainWrapperFailure({ name, program }: Wrapper, failure: string): string {
  const { label, explainError } = WRAPPER_KINDS[name];
  return explainError?.(failure, program) ?? `QEMU does not start under ${label} (${failure}).`;
}

function isFilterUnsupported(failure: string): boolean {
  return /-sandbox|seccomp/.test(failure) && !WRAPPER_FAILED.test(failure);
}

async function tryLevels(qemu: string, accelerator: Accelerator, deadlineMs: number): Promise<Confinement> {
  const setting = process.env.GUESTHOUSE_CONFINEMENT;
  const levels = listConfinementLevels(process.platform, setting);
  const bare: LaunchConfig = { qemu, accelerator, installation: [], wrapper: null, filtered: false };
  if (USE_WINDOWS_FALLBACKS)
    return { launcher: bare, observed: null, reasons: ['Guesthouse cannot confine it on Windows.'] };
  const installation = await findInstallationFiles(qemu, deadlineMs);
  const attempt = (launcher: LaunchConfig): Promise<TrialResult> =>
    runConfinementTrial(launcher, deadlineMs).catch((error) => ({ failure: getErrorMessage(error), timedOut: false }));

  const reasons =
    setting && levels[0] !== LEVELS[process.platform]?.[0] ? [`GUESTHOUSE_CONFINEMENT is ${setting}.`] : [];
  let hasFilter = process.platform === 'linux';
  let unproven: Confinement | null = null;
  for (const level of levels) {
    const wrapper = isWrapperName(level) ? findWrapper(level) : null;
    if (typeof wrapper === 'string') {
      reasons.push(wrapper);
      continue;
    }
    const launcher = { ...bare, installation, wrapper, filtered: hasFilter && level !== 'off' };
    let trial = await attempt(launcher);
    if (launcher.filtered && 'failure' in trial && isFilterUnsupported(trial.failure)) {
      reasons.push(`This QEMU cannot filter its own system calls (${trial.failure}).`);
      hasFilter = launcher.filtered = false;
      trial = await attempt(launcher);
    }
    if ('observed' in trial) return { launcher, observed: trial.observed, reasons: [...new Set(reasons)] };
    // A wrapper that fails by itself is useless as a last resort, since QEMU would never run and report its own error.
    if (!WRAPPER_FAILED.test(trial.failure))
      unproven ??= { launcher, observed: null, reasons: [...reasons, trial.failure] };
    // A timeout may only mean a slow computer, which is no reason for a weaker confinement.
    if (trial.timedOut) break;
    reasons.push(
      wrapper
        ? explainWrapperFailure(wrapper, trial.failure)
        : `QEMU does not start with its filter (${trial.failure}).`,
    );
  }
  return unproven ?? { launcher: bare, observed: null, reasons };
}

const confinementCache = new Map<string, Promise<Confinement>>();

/**
 * Finds the strongest confinement under which this QEMU passes a trial. If it passes under none, the fault is QEMU's.
 * It then gets the strongest confinement that can be set up, so that the real start reports QEMU's own error.
 */
export function chooseConfinement(
  qemu: string,
  accelerator: Accelerator,
  deadlineMs: number = TRIAL_DEADLINE_MS,
): Promise<Confinement> {
  const { GUESTHOUSE_CONFINEMENT, GUESTHOUSE_BWRAP } = process.env;
  const key = JSON.stringify([qemu, statSync(qemu).ctimeMs, accelerator, GUESTHOUSE_CONFINEMENT, GUESTHOUSE_BWRAP]);
  const known = confinementCache.get(key);
  if (known) return known;
  const choosing = tryLevels(qemu, accelerator, Math.min(deadlineMs, TRIAL_DEADLINE_MS));
  confinementCache.set(key, choosing);
  const forget = (): void => void confinementCache.delete(key);
  choosing.then(({ observed }) => observed || forget(), forget);
  return choosing;
}

/** Makes the next start run the trials again. Call it when the system may have changed. */
export function clearConfinementCache(): void {
  confinementCache.clear();
}
