import { getErrorMessage } from '../../../protocol/failure.ts';
import type { Jobs } from '../../agent/tools/jobs/jobs.ts';
import type { TaskFiles } from '../../agent/tools/task-files.ts';
import type { ToolContext } from '../../agent/tools/tool.ts';
import { unlessAborted } from '../../base/abort.ts';
import { checkForSignIn, checkHoldsNoToken, mayHoldSignIn } from '../../folders/guest/sign-ins.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Egress } from '../../network/egress.ts';
import type { Database } from '../../store/database.ts';
import type { SandboxLease } from '../machine/lease.ts';
import { getTaskPolicy } from '../policy.ts';

const MAX_NAMESAKES = 50;
const UNCOLLECTED =
  'The sandbox stopped straight after this, so the files that it changed may be lost. Look at them before you go on.';

export interface ToolContextParts {
  db: Database;
  gate: Pick<Gate, 'getPolicy'>;
  workspace: Workspace;
  machine: SandboxLease;
  egress: Pick<Egress, 'watchFailures' | 'serveBrowser'>;
  files: TaskFiles;
  jobs: Jobs;
}

/**
 * Starts the sandbox if need be, and sends it the user's latest edits and attachments. `scan` says how much of the real
 * folders is looked at for those edits. The caller keeps the sandbox awake.
 */
export type ToolContextOpener = (scan: 'all' | 'hints', signal: AbortSignal) => Promise<ToolContext>;

export function createToolContextOpener(parts: ToolContextParts): ToolContextOpener {
  const { db, gate, workspace, machine, egress, files, jobs } = parts;
  return async (scan, signal) => {
    const wasReady = machine.status.state === 'ready';
    const sandbox = await unlessAborted(machine.ensure(), signal);
    // A start has just scanned the real folders in full.
    await unlessAborted(workspace.lockAndSync({ host: wasReady ? scan : 'hints', collect: false, signal }), signal);
    await files.deliver(sandbox, signal);
    const collect = (): Promise<string[]> =>
      unlessAborted(workspace.lockAndSync({ host: 'none', collect: 'events', signal }), signal)
        .catch((error: unknown) => (signal.aborted ? [] : [error]))
        .then((failures) => (sandbox.isAlive || signal.aborted ? failures : [UNCOLLECTED]))
        .then((failures) => failures.map((failure) => `[Guesthouse] ${getErrorMessage(failure)}`));
    return {
      sandbox,
      taskFiles: files,
      jobs,
      mayHoldSignIn: () => mayHoldSignIn(db, workspace.task),
      checkForSignIn: () => checkForSignIn(db, workspace.task, () => workspace.guestSync.files),
      checkHoldsNoToken: (path) => checkHoldsNoToken(db, workspace.task, workspace.guestSync.files, path),
      files: workspace.guestSync.files,
      cwd: getTaskPolicy(db, workspace.task).cwd,
      policy: () => gate.getPolicy(workspace.task),
      findPathsNamed: (name) =>
        workspace.copies.flatMap(({ ledger, guestPath }) =>
          ledger.findNamed(name, MAX_NAMESAKES).map((path) => `${guestPath}/${path}`),
        ),
      markBusy: () => workspace.trackCommand(),
      watchNetwork: () => egress.watchFailures(),
      serveBrowser: () => egress.serveBrowser(),
      collectChanges: collect,
    };
  };
}
