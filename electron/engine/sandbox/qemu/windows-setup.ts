import { execFile } from 'node:child_process';
import { join } from 'node:path';
import type { SetupAction, SetupStep } from '../../../protocol/doctor.ts';
import { Failure } from '../../../protocol/failure.ts';
import { lastLines } from '../../base/child-process.ts';
import { getOrCreate } from '../../base/collections.ts';
import type { Accelerator } from './profiles.ts';

// Windows needs QEMU, an optional feature and a restart before it can accelerate a VM. This file lists what is left of
// that, and does the first two when the user asks. No script has a double quote, which PowerShell's command line drops.

const QUERY_DEADLINE_MS = 20_000;
/** This allows for a slow download, and for a user who is slow to answer Windows' prompt. */
const ACTION_DEADLINE_MS = 30 * 60 * 1000;
/** Each action's script ends by printing its result, which is a program's status or the reason why it never started. */
const RESULT_PATTERN = /\s*result=(\S*)\s*$/;

/** This needs no administrator. It prints 1 if the feature is switched on. */
const FEATURE_QUERY =
  "(Get-CimInstance -Query 'SELECT InstallState FROM Win32_OptionalFeature WHERE Name = ''HypervisorPlatform''').InstallState";

interface ActionScript {
  script: string;
  /** The results that mean success. */
  successes: readonly string[];
  /** Explains the results that have a known cause. */
  causes: Record<string, string>;
  failure: string;
  byHand: string;
}

const ACTIONS: Record<SetupAction, ActionScript> = {
  qemu: {
    // winget is an app alias, which PowerShell finds and Node may not. QEMU's installer asks for elevation itself.
    script: [
      "if (-not (Get-Command winget -ErrorAction SilentlyContinue)) { 'result=missing'; exit }",
      'winget install --exact --id SoftwareFreedomConservancy.QEMU --source winget --silent --accept-source-agreements --accept-package-agreements',
      "'result=' + $LASTEXITCODE",
    ].join('; '),
    successes: ['0'],
    causes: { missing: "This computer does not have winget, which is Windows' package manager." },
    failure: 'QEMU was not installed.',
    byHand: 'You can also run its installer from qemu.org/download, and keep the folder that it suggests.',
  },
  hypervisor: {
    script:
      "try { 'result=' + (Start-Process -FilePath ($env:SystemRoot + '\\System32\\dism.exe') -Verb RunAs -Wait -PassThru -ErrorAction Stop " +
      "-ArgumentList '/Online /Enable-Feature /FeatureName:HypervisorPlatform /All /NoRestart').ExitCode } catch { 'result=declined' }",
    // The status 3010 means that a restart completes the change.
    successes: ['0', '3010'],
    causes: { declined: 'Windows did not get permission from an administrator.' },
    failure: 'Windows Hypervisor Platform was not switched on.',
    byHand: 'You can also tick it in "Turn Windows features on or off".',
  },
};

/** A second request for an action, as from another window, joins the first. */
const runningActions = new Map<SetupAction, Promise<void>>();
/** Windows may go on reporting the feature as off until it has restarted. */
let isRestartPending = false;

/** Resolves to what the script printed, or to the error if PowerShell itself failed. */
function runPowerShell(script: string, timeout: number): Promise<string> {
  const program = join(process.env.SystemRoot ?? 'C:\\Windows', 'System32/WindowsPowerShell/v1.0/powershell.exe');
  const args = ['-NoProfile', '-NonInteractive', '-Command', script];
  return new Promise((resolve) => {
    const child = execFile(
      program,
      args,
      { timeout, windowsHide: true, maxBuffer: 16 * 1024 ** 2 },
      (error, stdout, stderr) => {
        if (error?.killed) resolve('It did not finish in time.');
        else resolve(error ? stderr.trim() || `PowerShell failed (${error.code}).` : stdout.trim());
      },
    );
    child.stdin?.on('error', () => {}).end();
  });
}

async function runAction(action: SetupAction): Promise<void> {
  const { script, successes, causes, failure, byHand } = ACTIONS[action];
  const output = await runPowerShell(script, ACTION_DEADLINE_MS);
  const result = RESULT_PATTERN.exec(output)?.[1] ?? '';
  if (successes.includes(result)) {
    isRestartPending ||= action === 'hypervisor';
    return;
  }
  // A progress bar redraws its line with carriage returns.
  const lastLine = lastLines(output.replace(RESULT_PATTERN, '').replaceAll('\r', '\n'), 1).trim();
  const cause = causes[result] ?? [result && `The status was ${result}.`, lastLine].filter(Boolean).join(' ');
  throw new Failure('setup_failed', `${failure} ${cause} ${byHand}`);
}

/** Windows asks the user for permission before either action changes anything. */
export function runSetupAction(action: SetupAction): Promise<void> {
  return getOrCreate(runningActions, action, () => runAction(action).finally(() => runningActions.delete(action)));
}

export interface SetupState {
  hasQemu: boolean;
  /** The accelerator in force. It is null until there are QEMU and an image to test it with. */
  accelerator: Accelerator | null;
  wantsEmulation: boolean;
}

/** Lists the steps in order, with those that are done. The list is empty if nothing is left to do. */
export async function listSetupSteps({ hasQemu, accelerator, wantsEmulation }: SetupState): Promise<SetupStep[]> {
  const steps: SetupStep[] = [{ name: 'qemu', done: hasQemu }];
  if (accelerator !== 'whpx' && !wantsEmulation) {
    const hasFeature = isRestartPending || (await runPowerShell(FEATURE_QUERY, QUERY_DEADLINE_MS)) === '1';
    steps.push({ name: 'hypervisor', done: hasFeature });
    // If the feature was on before, only a failed test boot suggests that the restart is missing.
    if (!hasFeature || isRestartPending || accelerator === 'tcg') steps.push({ name: 'restart', done: false });
  }
  return steps.every(({ done }) => done) ? [] : steps;
}
