import { availableParallelism, release } from 'node:os';
import manifest from '../../../package.json' with { type: 'json' };
import { messageOf } from '../../protocol/failure.ts';
import type { Check, Diagnosis, Examination } from '../../protocol/machine.ts';
import type { ModelVariables } from '../../protocol/models.ts';
import { checkProxy } from '../network/environment.ts';
import { GUEST_ARCH, HOST_ARCH } from '../sandbox/image/arch.ts';
import { MachineLog } from '../sandbox/log.ts';
import { CHOSEN } from '../sandbox/qemu/accelerator.ts';
import { checkDatabase } from './database.ts';
import { type Finding, problem } from './finding.ts';
import { writeReport } from './report.ts';
import { judgeStarts } from './starts.ts';
import { checkDataFolder, checkRoom, checkWritable } from './storage.ts';
import { checkGit, checkMemory, checkRsync, checkWatches } from './system.ts';
import { thisComputer, unverifiedOn } from './unverified.ts';

/** What doctor examines. No member needs an open database, so doctor also works when the engine cannot start. */
export interface Patient {
  home: string;
  cache: string;
  sandboxMb: number;
  engine: Finding;
  diagnoseSandbox(): Promise<Diagnosis>;
  checkSecrets(): Promise<Finding>;
}

function unchecked(error: unknown): Finding {
  return problem(`This could not be checked: ${messageOf(error)}`);
}

const FOR_FULL_SPEED: Partial<Record<NodeJS.Platform, string>> = {
  linux: 'switch on virtualisation in the firmware, or nested virtualisation if this computer is a VM itself',
  // A Mac has no firmware switch for virtualisation.
  darwin: 'run Guesthouse on a Mac that is not a VM itself, and update QEMU with "brew upgrade qemu"',
  win32:
    'switch on "Windows Hypervisor Platform" in "Turn Windows features on or off", and virtualisation in the firmware ' +
    '(nested virtualisation if this computer is a VM itself), and restart',
};

const UNDO_CHOICE = 'choose "auto" with "guesthouse accelerator", leave GUESTHOUSE_ACCELERATOR unset';

/**
 * Turns the accelerator check of an emulated VM into a warning with advice. The back end reports that check as passed,
 * because emulation works. A guest of another architecture gets no advice, since nothing can accelerate it.
 */
export function withRemedy(check: Check, platform = process.platform, isNative = GUEST_ARCH === HOST_ARCH): Check {
  if (check.name !== 'accelerator') return check;
  const step = isNative && (check.detail.includes(CHOSEN) ? UNDO_CHOICE : FOR_FULL_SPEED[platform]);
  const remedy = step ? ` For full speed, ${step}, then run "guesthouse doctor --recheck".` : '';
  return { ...check, warning: true, detail: check.detail + remedy };
}

/**
 * Runs every check. A check that throws is reported as a problem, and never hides the others. With `report`, the result
 * also holds the text of a shareable report.
 */
export async function examine(patient: Patient, report: { variables: ModelVariables } | null): Promise<Examination> {
  const { home, cache } = patient;
  const checks: Record<string, () => Finding | Promise<Finding>> = {
    secrets: patient.checkSecrets,
    proxy: checkProxy,
    engine: () => patient.engine,
    'data-folder': () => checkDataFolder(home),
    cache: () => checkWritable(cache, 'GUESTHOUSE_CACHE'),
    database: () => checkDatabase(home),
    disk: () => checkRoom(home, cache),
    memory: () => checkMemory(patient.sandboxMb),
    rsync: checkRsync,
    git: checkGit,
    watches: checkWatches,
    'last-start': () => judgeStarts(new MachineLog(home).read()),
  };
  const [sandbox, ...own] = await Promise.all([
    patient.diagnoseSandbox().catch(
      (error): Diagnosis => ({
        isolation: [],
        accelerator: null,
        checks: [{ name: 'sandbox', ...unchecked(error) }],
      }),
    ),
    ...Object.entries(checks).map(
      async ([name, check]): Promise<Check> => ({ name, ...(await Promise.resolve().then(check).catch(unchecked)) }),
    ),
  ]);
  const computer = thisComputer();
  const examination: Examination = {
    ...sandbox,
    checks: [...sandbox.checks.map((check) => (sandbox.accelerator === 'tcg' ? withRemedy(check) : check)), ...own],
    versions: {
      guesthouse: manifest.version,
      system: `${computer.system}, ${computer.arch}, ${availableParallelism()} processors`,
      kernel: release(),
      node: process.versions.node,
    },
    unverified: unverifiedOn(computer, sandbox.accelerator),
  };
  return report ? { ...examination, report: await writeReport(examination, patient, report.variables) } : examination;
}
