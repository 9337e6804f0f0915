import { join } from 'node:path';
import { VENDOR_AGENT_NAMES } from '../../protocol/agents.ts';
import type { Params } from '../../protocol/methods.ts';
import type { Isolation, TaskState, Task as TaskView } from '../../protocol/task.ts';
import { withCompactedContext } from '../agent/history/compaction-requests.ts';
import { getTaskUsage } from '../agent/history/usage.ts';
import { getEffort } from '../agent/llm/effort/setting.ts';
import { getTurnLimits } from '../agent/loop/limits.ts';
import { TaskFiles } from '../agent/tools/task-files.ts';
import { Workspace } from '../folders/workspace.ts';
import { Egress } from '../network/egress.ts';
import { listTaskRoutes } from '../network/routes/table.ts';
import { getSandboxSelector } from '../sandbox/layout.ts';
import { listTaskFolders } from '../store/tables/copies.ts';
import { findTaskSchedule } from '../store/tables/schedule-runs.ts';
import { findTask, getTask, getTaskIsolation, isDraft } from '../store/tables/tasks.ts';
import { Applier } from './changes/applier.ts';
import { ApplyApprovals } from './changes/approvals.ts';
import { Branches } from './changes/branches.ts';
import { ChangeRefresher } from './changes/refresher.ts';
import { Reviewer } from './changes/reviewer.ts';
import { FILES_DIRECTORY } from './machine/directory.ts';
import { MachineDisk, type TemplateSource } from './machine/disk.ts';
import { Inventory } from './machine/inventory.ts';
import { Machine } from './machine/machine.ts';
import { TaskProcesses } from './processes/processes.ts';
import type { Services } from './services.ts';
import { ExternalCalls } from './session/external-calls.ts';
import { loadSurroundings } from './session/surroundings.ts';
import { createToolContextOpener, type ToolContextOpener } from './session/tool-context.ts';
import { Turns } from './session/turns.ts';

/** The machines that run now, of all tasks. Each isolation has a capacity of its own. */
export type RunningMachines = Record<Isolation, Set<Machine>>;

export interface TaskLookup {
  /** Throws `not_found` for an unknown or removed task. */
  get(id: string): Task;
}

export interface DraftFactory {
  /** Makes a task that no client sees, and that the next engine deletes. */
  createDraft(params: Params<'task/create'>): Promise<Task>;
  /** The real path of a folder that may be connected. It throws for any other. */
  resolveFolder(path: string): Promise<string>;
}

/**
 * Wires the parts of one task together, and shows the task to clients. No part knows this class: each is given only
 * what it uses. What involves several parts, such as a rewind or a removal, is in operations/.
 */
export class Task {
  readonly id: string;
  readonly workspace: Workspace;
  readonly egress: Egress;
  readonly disk: MachineDisk;
  readonly inventory: Inventory;
  readonly machine: Machine;
  readonly files: TaskFiles;
  readonly processes: TaskProcesses;
  readonly approvals: ApplyApprovals;
  readonly branches: Branches;
  readonly applier: Applier;
  readonly reviewer: Reviewer;
  readonly openToolContext: ToolContextOpener;
  readonly externalCalls: ExternalCalls;
  readonly turns: Turns;
  readonly #services: Services;
  #lastPublished = '';
  #isRemoved = false;

  constructor(id: string, services: Services, running: RunningMachines, templates: TemplateSource) {
    const { db, chat, gate, secrets, folders, isolations, ownPorts } = services;
    this.id = id;
    this.#services = services;
    const onNotice = (text: string): void => chat.addNotice(id, 'notice', text);
    const onProgress = (step: string | null): void => this.machine.showProgress(step);
    const onChange = (): void => this.publish();

    const workspace = new Workspace(id, folders, {
      onNotice,
      onProgress,
      onChange: () => this.#onChangesUpdated(),
      abortStart: (reason) => {
        onNotice(reason);
        return this.machine.kill(reason);
      },
    });
    const egress = new Egress({
      ...{ task: id, db, gate, secrets, ownPorts, onNotice },
      approvalTimeoutMs: services.approvalTimeoutMs,
      onWaiting: onChange,
    });
    const disk = new MachineDisk(services, workspace, templates, { onNotice, onProgress });
    const inventory = new Inventory(db, workspace);
    const machine = new Machine({
      ...{ task: id, idleMs: services.idleMs, log: services.machineLog, disk, workspace, egress, inventory, onNotice },
      pool: () => {
        const isolation = getTaskIsolation(db, id);
        return { backend: isolations.getBackend(isolation, getSandboxSelector(db, id)), running: running[isolation] };
      },
      listAgentImages: () => {
        const agent = findTask(db, id)?.agent;
        // A draft can still become a task of any agent.
        return services.agentPrograms.listImages(isDraft(db, id) ? VENDOR_AGENT_NAMES : agent ? [agent.name] : []);
      },
      isInUse: () =>
        !this.#isRemoved && (this.turns.state === 'running' || egress.isAwaitingApproval || this.processes.isInUse),
      onStatus: onChange,
      onProcessesEnded: (reason) => this.processes.markAllEnded(reason),
    });
    const files = new TaskFiles(db, id, join(disk.directory, FILES_DIRECTORY));
    const isRemoved = (): boolean => this.#isRemoved;
    const processes = new TaskProcesses(services, { workspace, egress, machine, files, isRemoved, onChange });

    const approvals = new ApplyApprovals(services, workspace);
    const branches = new Branches(services, workspace);
    const refresher = new ChangeRefresher(db, { workspace, machine, approvals, branches });
    const applier = new Applier(services, { workspace, refresher, approvals });
    this.reviewer = new Reviewer(services, { workspace, machine, refresher, approvals, applier, branches });

    const openToolContext = createToolContextOpener({
      db,
      gate,
      workspace,
      machine,
      egress,
      files,
      jobs: processes.jobs,
    });
    const session = { workspace, egress, machine, applier, openToolContext, onChange };
    this.externalCalls = new ExternalCalls(services, session);
    this.turns = new Turns(id, services, { ...session, loadSurroundings: () => loadSurroundings(services, workspace) });

    this.workspace = workspace;
    this.egress = egress;
    this.disk = disk;
    this.inventory = inventory;
    this.machine = machine;
    this.files = files;
    this.processes = processes;
    this.approvals = approvals;
    this.branches = branches;
    this.applier = applier;
    this.openToolContext = openToolContext;
  }

  get state(): TaskState {
    return this.externalCalls.combineState(this.turns.state);
  }

  /** Whether a turn or an outside agent's call is under way, even if it waits for an approval. */
  get isWorking(): boolean {
    return this.state === 'running' || this.state === 'waiting';
  }

  /** Whether a command or a terminal is using the sandbox. A job in the background does not count. */
  get needsSandboxNow(): boolean {
    return this.machine.isHeld || this.processes.terminals.all.some(({ isInUse }) => isInUse);
  }

  /** Whether the sandbox has used a package source, or a route for npm or pip, since this time. */
  hasFetchedPackages(since: number): boolean {
    const { traffic, permissions } = this.egress;
    const registries = listTaskRoutes(this.#services.db, this.id).filter(
      ({ npm, pip }) => npm !== null || pip !== null,
    );
    return traffic
      .list()
      .filter(({ verdict, lastAt }) => verdict === 'allowed' && lastAt >= since)
      .some(({ host, port, route }) =>
        route ? registries.some(({ name }) => name === route) : permissions.packageSources.includes(`${host}:${port}`),
      );
  }

  view(): TaskView {
    const { db, models } = this.#services;
    const { turn: _turn, ...record } = getTask(db, this.id);
    return {
      ...record,
      folders: listTaskFolders(db, this.id),
      schedule: findTaskSchedule(db, this.id),
      state: this.state,
      delivered: this.branches.listDelivered(),
      sandbox: this.machine.status,
      server: models.destinations.view(this.id),
      usage: withCompactedContext(db, this.id, getTaskUsage(db, this.id)),
      limits: getTurnLimits(db, this.id),
      effort: getEffort(db, this.id),
      modelWait: this.turns.modelWait,
      terminals: this.processes.terminals.all.map(({ view }) => view),
      jobs: this.processes.jobs.list(),
    };
  }

  /** Sends clients the task's view, if it differs from the last one. */
  publish(): void {
    const { db } = this.#services;
    if (this.#isRemoved || isDraft(db, this.id)) return;
    // This is called at the end of every action, and an action may have left a process running.
    this.processes.monitor();
    const task = this.view();
    if (JSON.stringify(task) === this.#lastPublished) return;
    this.#lastPublished = JSON.stringify(task);
    db.emit({ type: 'task/updated', task });
  }

  /** From now on it publishes nothing. A task that is restored from the trash gets a new object. */
  markRemoved(): void {
    this.#isRemoved = true;
  }

  #onChangesUpdated(): void {
    if (this.#isRemoved) return;
    this.approvals.refreshOffer();
    this.#services.db.emit({ type: 'changes/updated', task: this.id });
    this.publish();
  }
}
