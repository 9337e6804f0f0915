import { availableParallelism, release } from 'node:os';
import manifest from '../../../package.json' with { type: 'json' };
import type { DoctorCheck, DoctorResult, SandboxDiagnosis } from '../../protocol/doctor.ts';
import { getErrorMessage } from '../../protocol/failure.ts';
import type { ModelVariables } from '../../protocol/models.ts';
import type { Autostart } from '../autostart/autostart.ts';
import { diagnoseProxy } from '../network/settings/host-proxy.ts';
import { GUEST_ARCH, HOST_ARCH } from '../sandbox/image/arch.ts';
import { MachineLog } from '../sandbox/machine-log.ts';
import { CHOSEN_BY_USER } from '../sandbox/qemu/accelerator.ts';
import { checkAutostart } from './autostart.ts';
import { checkDatabase } from './database.ts';
import { type Finding, problemFinding } from './finding.ts';
import { checkLastStart } from './last-start.ts';
import { buildReport } from './report.ts';
import { checkDataFolder, checkDiskSpace, checkWritable } from './storage.ts';
import { checkGit, checkMemory, checkRsync, checkWatchLimit } from './system.ts';
import { describeThisComputer, listUnverified } from './unverified.ts';

/** What doctor examines. No member needs an open database, so doctor also works when the engine cannot start. */
export interface Installation {
  home: string;
  cache: string;
  sandboxMb: number;
  engine: Finding;
  autostart: Autostart;
  diagnoseSandbox(): Promise<SandboxDiagnosis>;
  checkSecrets(): Promise<Finding>;
}

function toUncheckedProblem(error: unknown): Finding {
  return problemFinding(`This could not be checked: ${getErrorMessage(error)}`);
}

const ACCELERATION_ADVICE: Partial<Record<NodeJS.Platform, string>> = {
  linux: 'switch on virtualisation in the firmware, or nested virtualisation if this computer is a VM itself',
  // A Mac has no firmware switch for virtualisation.
  darwin: 'run Guesthouse on a Mac that is not a VM itself, and update QEMU',
  win32:
    'switch on "Windows Hypervisor Platform" in "Turn Windows features on or off", and virtualisation in the firmware ' +
    '(nested virtualisation if this computer is a VM itself), and restart',
};

const RESET_ACCELERATOR_ADVICE = 'choose "auto" with "guesthouse accelerator", leave GUESTHOUSE_ACCELERATOR unset';

/**
 * Turns the accelerator check of an emulated VM into a warning with advice. The back end reports that check as passed,
 * because emulation works. A guest of another architecture gets no advice, since nothing can accelerate it.
 */
export function addEmulationAdvice(
  check: DoctorCheck,
  platform = process.platform,
  isNative = GUEST_ARCH === HOST_ARCH,
): DoctorCheck {
  if (check.name !== 'accelerator') return check;
  const step =
    isNative && (check.detail.includes(CHOSEN_BY_USER) ? RESET_ACCELERATOR_ADVICE : ACCELERATION_ADVICE[platform]);
  const remedy = step ? ` For full speed, ${step}, then run "guesthouse doctor --recheck".` : '';
  return { ...check, warning: true, detail: check.detail + remedy };
}

/**
 * Runs every check. A check that throws is reported as a problem, and never hides the others. With `report`, the result
 * also holds the text of a shareable report.
 */
export async function examineInstallation(
  installation: Installation,
  report: { variables: ModelVariables } | null,
): Promise<DoctorResult> {
  const { home, cache } = installation;
  const checks: Record<string, () => Finding | Promise<Finding>> = {
    secrets: installation.checkSecrets,
    proxy: diagnoseProxy,
    engine: () => installation.engine,
    'data-folder': () => checkDataFolder(home),
    cache: () => checkWritable(cache, 'GUESTHOUSE_CACHE'),
    database: () => checkDatabase(home),
    disk: () => checkDiskSpace(home, cache),
    memory: () => checkMemory(installation.sandboxMb),
    rsync: checkRsync,
    git: checkGit,
    watches: checkWatchLimit,
    autostart: () => checkAutostart(installation.autostart),
    'last-start': () => checkLastStart(new MachineLog(home).read()),
  };
  const [sandbox, ...hostChecks] = await Promise.all([
    installation.diagnoseSandbox().catch(
      (error): SandboxDiagnosis => ({
        isolation: [],
        accelerator: null,
        checks: [{ name: 'sandbox', ...toUncheckedProblem(error) }],
      }),
    ),
    ...Object.entries(checks).map(
      async ([name, check]): Promise<DoctorCheck> => ({
        name,
        ...(await Promise.resolve().then(check).catch(toUncheckedProblem)),
      }),
    ),
  ]);
  const computer = describeThisComputer();
  const examination: DoctorResult = {
    ...sandbox,
    checks: [
      ...sandbox.checks.map((check) => (sandbox.accelerator === 'tcg' ? addEmulationAdvice(check) : check)),
      ...hostChecks,
    ],
    versions: {
      guesthouse: manifest.version,
      system: `${computer.system}, ${computer.arch}, ${availableParallelism()} processors`,
      kernel: release(),
      node: process.versions.node,
    },
    unverified: listUnverified(computer, sandbox.accelerator),
  };
  return report
    ? { ...examination, report: await buildReport(examination, installation, report.variables) }
    : examination;
}
