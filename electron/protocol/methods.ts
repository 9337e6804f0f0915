import * as z from 'zod';
import { agentMethods } from './agents.ts';
import { autostartMethods } from './autostart.ts';
import type { ApplyRecord, ApplyResult, Checkpoint, FileDiff, HeldPath, Review, StorageUsage } from './changes.ts';
import { containerMethods } from './containers.ts';
import { accepts, Empty, Flag, OfOptionalTask, OfTask, Text } from './define-method.ts';
import type { DoctorResult } from './doctor.ts';
import { documentDiffMethods } from './document-diff.ts';
import { folderMethods } from './folders.ts';
import {
  type Action,
  type AuditCheck,
  type AuditEntry,
  AuditEvent,
  Effect,
  type Rule,
  RuleKind,
  RuleScope,
  type Traffic,
  type Verdict,
} from './gate.ts';
import type { BranchResult, PushResult, PushTargets } from './git.ts';
import { hookMethods } from './hook.ts';
import { inboxMethods } from './inbox.ts';
import { isolationMethods } from './isolation.ts';
import { LIMITS } from './limits.ts';
import { localModelMethods } from './local-models.ts';
import { mcpMethods } from './mcp.ts';
import { memoryMethods } from './memory.ts';
import { ModelVariables, modelMethods } from './models.ts';
import { Mode } from './modes.ts';
import { networkMethods } from './network.ts';
import { permissionMethods } from './permissions.ts';
import { PlanText } from './plans-and-questions.ts';
import { processMethods } from './processes.ts';
import { scheduleMethods } from './schedules.ts';
import { settingsMethods } from './settings.ts';
import { slashCommandMethods } from './slash-commands.ts';
import { Id, type Task } from './task.ts';
import { type FilePart, taskFileMethods } from './task-files.ts';
import { taskMethods } from './task-methods.ts';
import { trashMethods } from './trash.ts';
import { webSearchMethods } from './web-search.ts';

/** This is false when the quota has no room for what went to the trash. */
type Restorable = boolean;
/** These are names of changes, or of folders that contain changes. Without names, all changes are meant. */
const Names = z.array(Text).optional();
/** These are indexes, from 0, into the hunks of the single change in `names`. */
const Hunks = z.array(z.int().min(0)).min(1).optional();

export const methods = {
  ...agentMethods,
  ...autostartMethods,
  ...settingsMethods,
  ...folderMethods,
  ...taskFileMethods,
  ...memoryMethods,
  ...slashCommandMethods,
  ...hookMethods,
  ...inboxMethods,
  ...isolationMethods,
  ...containerMethods,
  ...mcpMethods,
  ...localModelMethods,
  ...modelMethods,
  ...networkMethods,
  ...permissionMethods,
  ...processMethods,
  ...scheduleMethods,
  ...documentDiffMethods,
  ...taskMethods,
  ...trashMethods,
  ...webSearchMethods,

  /**
   * A client calls this first on the engine's socket. A browser inherits the variables of the client that called
   * `browser/open`.
   */
  'client/hello': accepts(
    z.object({ protocol: z.int(), client: z.enum(['cli', 'app']), variables: ModelVariables }),
  ).returns<Empty>(),
  /** Returns a snapshot, after which events follow. A client that reconnects takes a new snapshot. */
  'state/subscribe': accepts(Empty).returns<{ seq: number; tasks: Task[]; approvals: Action[] }>(),

  'action/read': accepts(z.object({ id: Id })).returns<Action>(),
  'approval/list': accepts(OfOptionalTask).returns<Action[]>(),
  /**
   * Only the first decision counts, and later callers fail with `already_decided`. `always` saves the rules that the
   * card offers.
   */
  'approval/decide': accepts(
    z.object({
      id: Id,
      fingerprint: Text,
      decision: z.enum(['approve', 'reject']),
      /** This is the reason for a rejection, or the answer to a question. */
      reason: z.string().max(LIMITS.reason).optional(),
      always: RuleScope.optional(),
      /** This is the user's own version of a plan, which is accepted in place of the agent's. */
      plan: PlanText.optional(),
    }),
  ).returns<{ action: Action; rules: Rule[]; apply: ApplyResult | null }>(),

  /** With `refresh`, it first scans the real folders and a running sandbox. */
  'changes/list': accepts(OfTask.extend({ refresh: Flag })).returns<Review>(),
  'changes/diff': accepts(OfTask.extend({ names: Names })).returns<FileDiff[]>(),
  /**
   * With `fingerprint`, it fails with `fingerprint_mismatch` if the changes differ from those reviewed. `yes` confirms
   * the changes that have a caution.
   */
  'changes/apply': accepts(
    OfTask.extend({ names: Names, hunks: Hunks, fingerprint: Text.optional(), yes: Flag }),
  ).returns<ApplyResult>(),
  'changes/discard': accepts(OfTask.extend({ names: Names, hunks: Hunks, fingerprint: Text.optional() })).returns<{
    discarded: string[];
    restorable: Restorable;
  }>(),
  /** Keeping `task` or `merge` turns the conflict into an ordinary change, which still has to be applied. */
  'changes/resolve': accepts(
    OfTask.extend({ name: Text, keep: z.enum(['host', 'task', 'merge']), fingerprint: Text.optional() }),
  ).returns<{ restorable: Restorable }>(),
  /** Lists the task's applies, newest first. */
  'changes/history': accepts(OfTask).returns<ApplyRecord[]>(),
  /** Undoes the apply with this number, or else the latest that has not been wholly undone. */
  'changes/undo': accepts(OfTask.extend({ number: z.int().min(0).optional() })).returns<ApplyResult>(),
  /**
   * Turns a file or folder that was left in the sandbox into changes. `changes/apply` does the same for a name that it
   * is given.
   */
  'changes/pull': accepts(OfTask.extend({ name: Text })).returns<{ pulled: string[]; held: HeldPath[] }>(),
  /** Moves a new file of the task within its folder. This helps when the real disk refuses the file's name. */
  'changes/rename': accepts(OfTask.extend({ name: Text, to: Text })).returns<Empty>(),
  /**
   * Returns up to 1 MB of the task's version of a changed file, in base64. All parts of one version have the same
   * `hash`.
   */
  'changes/read': accepts(OfTask.extend({ name: Text, offset: z.int().min(0) })).returns<FilePart>(),
  /**
   * Creates or advances the task's branch in the real repository, and changes no working file. `from` is a branch in
   * the sandbox.
   */
  'changes/branch': accepts(
    OfTask.extend({ folder: Text.optional(), name: Text.optional(), from: Text.optional() }),
  ).returns<BranchResult>(),
  'branch/targets': accepts(OfTask.extend({ folder: Text.optional() })).returns<PushTargets>(),
  /** Pushes the task's branch with the user's own git and credentials. */
  'branch/push': accepts(OfTask.extend({ folder: Text.optional(), remote: Text.optional() })).returns<PushResult>(),
  'checkpoint/list': accepts(OfTask).returns<Checkpoint[]>(),
  /**
   * Takes the copy and the chat back or forward to a checkpoint, after stopping any turn. The real folders do not
   * change. Rewinding to the checkpoint `from` reverses the call.
   */
  'checkpoint/rewind': accepts(OfTask.extend({ number: z.int().min(0) })).returns<{
    restored: string[];
    held: HeldPath[];
    from: number;
  }>(),
  /** Cleans up the store and returns its size. `quota` first changes the quota. */
  'storage/clean': accepts(z.object({ quota: z.int().min(0).optional() })).returns<StorageUsage>(),

  'rule/list': accepts(Empty).returns<Rule[]>(),
  /** `task` names the rule's task, or that task's project or schedule. A schedule can also be named by itself. */
  'rule/add': accepts(
    z.object({
      effect: Effect,
      kind: RuleKind,
      pattern: z.string().max(LIMITS.rulePattern),
      scope: RuleScope,
      task: Id.optional(),
      schedule: Id.optional(),
    }),
  ).returns<Rule>(),
  /** Returns the verdict that a command would get, and that of each simple command in it. */
  'rule/explain': accepts(
    z.object({ command: z.string().max(LIMITS.command), task: Id.optional(), mode: Mode.optional() }),
  ).returns<Verdict & { mode: Mode; parts: (Verdict & { command: string })[] }>(),

  /** Lists entries oldest first from `after` or, with `newestFirst`, newest first from `before`. */
  'audit/list': accepts(
    z.object({
      task: Id.optional(),
      action: Id.optional(),
      event: AuditEvent.optional(),
      tool: Text.optional(),
      actor: Text.optional(),
      text: Text.optional(),
      since: z.number().optional(),
      after: z.int().optional(),
      before: z.int().optional(),
      newestFirst: Flag,
      limit: z.int().min(1).max(1000).optional(),
    }),
  ).returns<{ entries: AuditEntry[]; more: boolean }>(),
  'network/list': accepts(OfTask).returns<Traffic[]>(),
  'audit/verify': accepts(Empty).returns<AuditCheck>(),

  /**
   * With `selfTest`, it also tests each isolation's boundary. While the VM's last pass is valid, only `recheck` repeats
   * its test.
   */
  'doctor/run': accepts(
    z.object({ recheck: z.boolean(), report: z.boolean(), selfTest: z.boolean() }).partial(),
  ).returns<DoctorResult>(),
  'engine/status': accepts(Empty).returns<{ pid: number; vms: { task: string; pid: number }[] }>(),
  'engine/stop': accepts(Empty).returns<Empty>(),
};

export type MethodName = keyof typeof methods;
export type Params<M extends MethodName> = z.infer<(typeof methods)[M]['params']>;
export type Result<M extends MethodName> = Required<(typeof methods)[M]>['result'];
