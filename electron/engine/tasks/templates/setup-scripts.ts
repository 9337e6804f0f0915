import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import { hasFullAccess } from '../../../protocol/isolation.ts';
import type { Project, SetUpRun } from '../../../protocol/maintenance.ts';
import type { Result } from '../../../protocol/methods.ts';
import type { Folder, Isolation } from '../../../protocol/task.ts';
import { JobLog } from '../../agent/tools/jobs/log.ts';
import { settlesWithin } from '../../base/abort.ts';
import { sha256 } from '../../base/hash.ts';
import { GATE_ACTOR } from '../../gate/gate.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import { findProjectPaths, listProjectsInUse } from '../../store/tables/projects.ts';
import { deleteTaskRow, findTask, listProjectTasks, updateTask } from '../../store/tables/tasks.ts';
import { saveTemplateOffer } from '../../store/tables/template-offers.ts';
import type { DiskTemplate, StartListeners, TemplateSource } from '../machine/disk.ts';
import { checkNotWorking } from '../operations/guards.ts';
import { previewKeep } from '../operations/impact.ts';
import { deleteUnseenTask } from '../operations/remove.ts';
import type { Services } from '../services.ts';
import type { DraftFactory, Task } from '../task.ts';
import { findKeptPaths } from './create-template.ts';
import { ScriptRun } from './setup-run.ts';
import * as table from './setup-table.ts';
import { findOfferedTask } from './template-offers.ts';
import type { TemplateStore } from './template-store.ts';

const PROGRESS_INTERVAL_MS = 500;
const CUT_OFF = 'Guesthouse was closed or cut off while the set-up script ran. Run it again.';
const ABOUT_TASK =
  "This task runs the project's set-up script, and goes when that has ended. Its output is in Settings, under Projects.";

/** Saves and runs the projects' set-up scripts, and chooses the template that a task's new disk begins from. */
export class SetupScripts implements TemplateSource {
  readonly #services: Services;
  readonly #templates: TemplateStore;
  readonly #factory: DraftFactory;
  /** The runs under way, each with a promise that settles once it has ended and its task is gone. */
  readonly #active = new Map<ScriptRun, Promise<void>>();
  /** Runs begin and are stopped one at a time, so that a project never has two in one isolation. */
  readonly #queue = pLimit(1);

  constructor(services: Services, templates: TemplateStore, factory: DraftFactory) {
    this.#services = services;
    this.#templates = templates;
    this.#factory = factory;
  }

  get isBusy(): boolean {
    return this.#active.size > 0;
  }

  /** At the engine's start, before any task is loaded: deletes the tasks of runs that were cut off. */
  recover(): void {
    const { db } = this.#services;
    db.transaction(() => {
      for (const { task, state } of table.listRuns(db, null)) {
        deleteTaskRow(db, task);
        if (state === 'running') table.finishRun(db, task, { state: 'failed', detail: CUT_OFF });
      }
    });
  }

  /** `id` is a project's, or a task's. */
  resolveKey(id: string, isolation?: Isolation): table.TemplateKey {
    const { db } = this.#services;
    if (findProjectPaths(db, id)) return { project: id, isolation: isolation ?? 'vm' };
    const task = findTask(db, id);
    if (task) return { project: task.project, isolation: isolation ?? task.isolation };
    throw new Failure('not_found', `There is no project or task ${id}. "guesthouse projects" lists the projects.`);
  }

  listProjects(): Project[] {
    return listProjectsInUse(this.#services.db).map((id) => this.viewProject(id));
  }

  viewProject(id: string): Project {
    const { db } = this.#services;
    return {
      id,
      paths: findProjectPaths(db, id) ?? [],
      script: table.findScript(db, id)?.text ?? null,
      points: this.#templates.list(id).map(({ isolation, script, title, kept, createdAt }) => ({
        ...{ isolation, createdAt, keptFrom: script === null ? title : null },
        brings: kept.map(({ name }) => name),
      })),
      runs: this.#listRuns(id),
      offeredTask: findOfferedTask(db, id),
    };
  }

  /** The run that a task was made for. It is undefined for an ordinary task. */
  findRun(task: string): ScriptRun | undefined {
    return [...this.#active.keys()].find((run) => run.task.id === task);
  }

  /** Nobody may work in a set-up script's task, since whatever they left there would pass for the script's result. */
  checkOrdinaryTask(task: string): void {
    if (this.findRun(task)) throw new Failure('usage', 'This task only runs the set-up script. Use another.');
  }

  #checkCanHaveTemplate({ project, isolation }: table.TemplateKey): void {
    if (!findProjectPaths(this.#services.db, project)?.length)
      throw new Failure('usage', 'Tasks with no folder have nothing in common, so they have no starting point.');
    if (hasFullAccess(isolation))
      throw new Failure('usage', 'A task with full access has no machine of its own, so it has no starting point.');
  }

  /** Starts the set-up script, in place of a run that is under way. With `text`, that is saved as the script first. */
  run(key: table.TemplateKey, text?: string): Promise<SetUpRun> {
    return this.#queue(async () => {
      const { db } = this.#services;
      this.#checkCanHaveTemplate(key);
      const saved = table.findScript(db, key.project);
      const script = text === undefined ? saved : this.#parseScript(key.project, text);
      if (!script) throw new Failure('usage', 'This project has no set-up script. Give it one first.');
      const isChanged = script.text !== saved?.text;
      await this.#stopRuns(key.project, 'It was run anew.', isChanged ? undefined : key.isolation);
      db.transaction(() => {
        if (isChanged) table.deleteAllRuns(db, key.project);
        table.saveScript(db, key.project, script);
        this.closeOffer(key.project);
      });
      await this.#beginRun(key, script);
      return this.readOutput(key, 0).run;
    });
  }

  readOutput(key: table.TemplateKey, from: number): Result<'project/output'> {
    const run = this.#findLastRun(key);
    if (!run) throw new Failure('not_found', "This project's set-up script has not run.");
    const saved = table.findRunOutput(this.#services.db, run.task);
    return { run, ...(this.findRun(run.task)?.log ?? new JobLog(saved?.output, saved?.length)).since(from) };
  }

  stop(project: string, reason = 'The set-up script was stopped.'): Promise<void> {
    return this.#queue(() => this.#stopRuns(project, reason));
  }

  async shutDown(): Promise<void> {
    for (const run of this.#active.keys()) run.stop(CUT_OFF);
    await Promise.all(this.#active.values());
  }

  /** What `keepTask` would do. It starts the sandbox to find out. */
  async previewKeep(task: Task, signal: AbortSignal): Promise<Result<'task/outlook'>> {
    const key = this.resolveKey(task.id);
    this.#checkCanHaveTemplate(key);
    checkNotWorking(task);
    const brings = (await findKeptPaths(task, false, signal)).map(({ name }) => name);
    return { brings, outlook: previewKeep(task, this.#templates.find(key) !== undefined) };
  }

  /** Makes the project's template from an ordinary task, leaving out the kept paths that `without` names. */
  async keepTask(task: Task, without: readonly string[], signal: AbortSignal): Promise<table.TemplateKey> {
    const key = this.resolveKey(task.id);
    this.#checkCanHaveTemplate(key);
    if (this.#activeRuns(key.project, key.isolation).length > 0)
      throw new Failure('usage', "The project's set-up script is making a starting point. Stop it first.");
    await this.#templates.createFrom(task, null, without, signal);
    table.deleteFinishedRuns(this.#services.db, key.project, key.isolation);
    this.closeOffer(key.project);
    return key;
  }

  /** The project is not offered a template from now on. */
  closeOffer(project: string): void {
    saveTemplateOffer(this.#services.db, project, null);
  }

  removeTemplate(key: table.TemplateKey): Promise<void> {
    return this.#queue(async () => {
      const template = this.#templates.find(key);
      if (!template) throw new Failure('not_found', `This project has no starting point for "${key.isolation}".`);
      table.deleteFinishedRuns(this.#services.db, key.project, key.isolation);
      await this.#templates.remove(template);
    });
  }

  removeScript({ project }: table.TemplateKey): Promise<void> {
    return this.#queue(async () => {
      const { db } = this.#services;
      if (!table.findScript(db, project)) throw new Failure('not_found', 'This project has no set-up script.');
      await this.#stopRuns(project, 'The set-up script was removed.');
      db.transaction(() => {
        table.deleteAllRuns(db, project);
        table.deleteScript(db, project);
      });
    });
  }

  /**
   * Call it in the transaction that moves a project's tasks to the project of their new folders. If that project has no
   * other task, it takes over the script and the templates. A template that has seen a removed folder is deleted.
   */
  followTasks(from: string, to: string, folders: readonly Folder[], hasNoOtherTask: boolean): void {
    const { db } = this.#services;
    const hasLostFolder = findProjectPaths(db, from)?.some((path) => !folders.some((folder) => folder.path === path));
    const takesOver = hasNoOtherTask && folders.length > 0;
    if (takesOver) table.moveScript(db, from, to, folders);
    for (const template of this.#templates.list(from)) {
      if (hasLostFolder) this.#templates.remove(template).catch(console.error);
      else if (takesOver) this.#templates.moveToProject(template, to);
    }
    table.deleteFinishedRuns(db, from);
  }

  async findTemplate(task: string, signal: AbortSignal, listeners: StartListeners): Promise<DiskTemplate | undefined> {
    if (this.findRun(task)) return undefined;
    for (let hasWaited = false; ; ) {
      const key = this.resolveKey(task);
      if (hasFullAccess(key.isolation)) return undefined;
      const [active] = this.#activeRuns(key.project, key.isolation);
      if (active) {
        listeners.onProgress(`The project's set-up script: ${active.run.detail}`);
        await settlesWithin(active.ended, PROGRESS_INTERVAL_MS);
        signal.throwIfAborted();
        hasWaited = true;
        continue;
      }
      const template = this.#templates.find(key);
      const exposed = template && (await this.#templates.findExposure(template));
      const unfit = exposed ? `it has seen ${exposed}` : template && this.#templates.findMismatch(template);
      const [script, last] = [table.findScript(this.#services.db, key.project), this.#findLastRun(key)];
      if (this.#activeRuns(key.project, key.isolation).length > 0) continue;
      const isOutdated = !template || (template.script !== null && (unfit || template.script !== script?.text));
      // A script that failed or was stopped is not run again for each new task, but only when the user asks.
      if (script && isOutdated && !hasWaited && (last?.state ?? 'done') === 'done') {
        await this.#queue(async () => this.#findLastRun(key)?.task === last?.task && this.#beginRun(key, script));
        hasWaited = true;
        continue;
      }
      if (last && last.state !== 'done')
        listeners.onNotice(`The project's set-up did not finish, so this sandbox lacks its result. ${last.detail}`);
      if (unfit) listeners.onNotice(`The project's starting point was not used: ${unfit}. Make a new one.`);
      if (!template || unfit) return undefined;
      return { ...template, cloneTo: (directory) => this.#templates.cloneTo(template, directory) };
    }
  }

  async #beginRun(key: table.TemplateKey, script: table.SetupScript): Promise<void> {
    const { db, chat, gate } = this.#services;
    // The task is made as a draft, so that a crash before the next transaction leaves none behind.
    const task = await this.#factory.createDraft({ folders: script.folders, isolation: key.isolation });
    const run = new ScriptRun(gate, task, key);
    db.transaction(() => {
      updateTask(db, task.id, { title: 'Set-up script', draft: false });
      table.insertRun(db, key, task.id);
      chat.addNotice(task.id, 'notice', ABOUT_TASK);
      db.emit({ type: 'projects/updated' });
    });
    task.publish();
    const execute = async (): Promise<void> => {
      const outcome = await run.execute(script.text, this.#templates);
      // The user may have removed the task already.
      if (findTask(db, task.id)) await deleteUnseenTask(this.#services, task).catch(console.error);
      table.finishRun(db, task.id, outcome, run.log);
      const detail = { state: outcome.state, project: key.project, scriptHash: sha256(script.text) };
      gate.audit.append({ task: task.id, action: null, event: 'outcome', actor: GATE_ACTOR, tool: 'set-up', detail });
    };
    const ended = Promise.resolve()
      .then(execute)
      .catch(console.error)
      .finally(() => {
        this.#active.delete(run);
        db.emit({ type: 'projects/updated' });
      });
    this.#active.set(run, ended);
  }

  async #stopRuns(project: string, reason: string, isolation?: Isolation): Promise<void> {
    const active = this.#activeRuns(project, isolation);
    for (const { run } of active) run.stop(reason);
    await Promise.all(active.map(({ ended }) => ended));
  }

  #activeRuns(project: string, isolation?: Isolation): { run: ScriptRun; ended: Promise<void> }[] {
    return [...this.#active]
      .filter(([{ key }]) => key.project === project && key.isolation === (isolation ?? key.isolation))
      .map(([run, ended]) => ({ run, ended }));
  }

  /** A run that is under way has its present step as its detail. */
  #listRuns(project: string): SetUpRun[] {
    return table
      .listRuns(this.#services.db, project)
      .map((run) => ({ ...run, detail: (run.state === 'running' && this.findRun(run.task)?.detail) || run.detail }));
  }

  #findLastRun({ project, isolation }: table.TemplateKey): SetUpRun | undefined {
    return this.#listRuns(project).find((run) => run.isolation === isolation);
  }

  #parseScript(project: string, given: string): table.SetupScript {
    const { db } = this.#services;
    // Bash would take a byte order mark or a Windows line ending for part of a command.
    const text = given
      .toWellFormed()
      .replace(/^\ufeff/, '')
      .replaceAll('\r\n', '\n');
    if (!text.trim()) throw new Failure('usage', 'The set-up script is empty.');
    if (text.includes('\0')) throw new Failure('usage', 'The set-up script is not text: it holds a zero byte.');
    const [newestTask] = listProjectTasks(db, project);
    const folders = newestTask ? listTaskFolders(db, newestTask) : table.findScript(db, project)?.folders;
    if (!folders) throw new Failure('usage', 'This project has no task. Make one with its folders first.');
    return { text, folders };
  }
}
