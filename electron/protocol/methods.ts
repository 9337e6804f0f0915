import * as z from 'zod';
import { ApplyRecord, ApplyResult, Checkpoint, FileDiff, HeldPath, Review, StorageUsage } from './changes.ts';
import { defineMethod, Empty, OfTask, Text } from './define-method.ts';
import { DoctorResult } from './doctor.ts';
import { documentDiffMethods } from './document-diff.ts';
import { folderMethods } from './folders.ts';
import {
  Action,
  AuditCheck,
  AuditEntry,
  AuditEvent,
  Effect,
  Rule,
  RuleKind,
  RuleScope,
  Traffic,
  Verdict,
} from './gate.ts';
import { BranchResult, PushResult, PushTargets } from './git.ts';
import { isolationMethods } from './isolation.ts';
import { LIMITS } from './limits.ts';
import { localModelMethods } from './local-models.ts';
import { mcpMethods } from './mcp.ts';
import { ModelVariables, modelMethods } from './models.ts';
import { Mode } from './modes.ts';
import { networkMethods } from './network.ts';
import { permissionMethods } from './permissions.ts';
import { processMethods } from './processes.ts';
import { settingsMethods } from './settings.ts';
import { Id, Task } from './task.ts';
import { taskFileMethods } from './task-files.ts';
import { taskMethods } from './task-methods.ts';
import { trashMethods } from './trash.ts';

/** This is false when the quota has no room for what went to the trash. */
const Restorable = z.boolean();
/** These are names of changes, or of folders that contain changes. Without names, all changes are meant. */
const Names = z.array(Text).optional();
/** These are indexes, from 0, into the hunks of the single change in `names`. */
const Hunks = z.array(z.int().min(0)).min(1).optional();

export const methods = {
  ...settingsMethods,
  ...folderMethods,
  ...taskFileMethods,
  ...isolationMethods,
  ...mcpMethods,
  ...localModelMethods,
  ...modelMethods,
  ...networkMethods,
  ...permissionMethods,
  ...processMethods,
  ...documentDiffMethods,
  ...taskMethods,
  ...trashMethods,

  /**
   * A client calls this first on the engine's socket. A browser inherits the variables of the client that called
   * `browser/open`.
   */
  'client/hello': defineMethod(
    z.object({ protocol: z.int(), client: z.enum(['cli', 'app']), variables: ModelVariables }),
    Empty,
  ),
  /** Returns a snapshot, after which events follow. A client that reconnects takes a new snapshot. */
  'state/subscribe': defineMethod(
    Empty,
    z.object({ seq: z.number(), tasks: z.array(Task), approvals: z.array(Action) }),
  ),

  'action/read': defineMethod(z.object({ id: Id }), Action),
  'approval/list': defineMethod(z.object({ task: Id.optional() }), z.array(Action)),
  /**
   * Only the first decision counts, and later callers fail with `already_decided`. `always` saves the rules that the
   * card offers.
   */
  'approval/decide': defineMethod(
    z.object({
      id: Id,
      fingerprint: Text,
      decision: z.enum(['approve', 'reject']),
      /** This is the reason for a rejection, or the answer to a question. */
      reason: z.string().max(LIMITS.reason).optional(),
      always: RuleScope.optional(),
    }),
    z.object({ action: Action, rules: z.array(Rule), apply: ApplyResult.nullable() }),
  ),

  /** With `refresh`, it first scans the real folders and a running sandbox. */
  'changes/list': defineMethod(OfTask.extend({ refresh: z.boolean().optional() }), Review),
  'changes/diff': defineMethod(OfTask.extend({ names: Names }), z.array(FileDiff)),
  /**
   * With `fingerprint`, it fails with `fingerprint_mismatch` if the changes differ from those reviewed. `yes` confirms
   * the changes that have a caution.
   */
  'changes/apply': defineMethod(
    OfTask.extend({ names: Names, hunks: Hunks, fingerprint: Text.optional(), yes: z.boolean().optional() }),
    ApplyResult,
  ),
  'changes/discard': defineMethod(
    OfTask.extend({ names: Names, hunks: Hunks, fingerprint: Text.optional() }),
    z.object({ discarded: z.array(z.string()), restorable: Restorable }),
  ),
  /** Keeping `task` or `merge` turns the conflict into an ordinary change, which still has to be applied. */
  'changes/resolve': defineMethod(
    OfTask.extend({ name: Text, keep: z.enum(['host', 'task', 'merge']), fingerprint: Text.optional() }),
    z.object({ restorable: Restorable }),
  ),
  /** Lists the task's applies, newest first. */
  'changes/history': defineMethod(OfTask, z.array(ApplyRecord)),
  /** Undoes the apply with this number, or else the latest that has not been wholly undone. */
  'changes/undo': defineMethod(OfTask.extend({ number: z.int().min(0).optional() }), ApplyResult),
  /**
   * Turns a file or folder that was left in the sandbox into changes. `changes/apply` does the same for a name that it
   * is given.
   */
  'changes/pull': defineMethod(
    OfTask.extend({ name: Text }),
    z.object({ pulled: z.array(z.string()), held: z.array(HeldPath) }),
  ),
  /** Moves a new file of the task within its folder. This helps when the real disk refuses the file's name. */
  'changes/rename': defineMethod(OfTask.extend({ name: Text, to: Text }), Empty),
  /**
   * Returns up to 1 MB of the task's version of a changed file, in base64. All parts of one version have the same
   * `hash`.
   */
  'changes/read': defineMethod(
    OfTask.extend({ name: Text, offset: z.int().min(0) }),
    z.object({ data: z.string(), size: z.number(), hash: z.string() }),
  ),
  /**
   * Creates or advances the task's branch in the real repository, and changes no working file. `from` is a branch in
   * the sandbox.
   */
  'changes/branch': defineMethod(
    OfTask.extend({ folder: Text.optional(), name: Text.optional(), from: Text.optional() }),
    BranchResult,
  ),
  'branch/targets': defineMethod(OfTask.extend({ folder: Text.optional() }), PushTargets),
  /** Pushes the task's branch with the user's own git and credentials. */
  'branch/push': defineMethod(OfTask.extend({ folder: Text.optional(), remote: Text.optional() }), PushResult),
  'checkpoint/list': defineMethod(OfTask, z.array(Checkpoint)),
  /**
   * Takes the copy and the chat back or forward to a checkpoint, after stopping any turn. The real folders do not
   * change. Rewinding to the checkpoint `from` reverses the call.
   */
  'checkpoint/rewind': defineMethod(
    OfTask.extend({ number: z.int().min(0) }),
    z.object({ restored: z.array(z.string()), held: z.array(HeldPath), from: z.number() }),
  ),
  /** Cleans up the store and returns its size. `quota` first changes the quota. */
  'storage/clean': defineMethod(z.object({ quota: z.int().min(0).optional() }), StorageUsage),

  'rule/list': defineMethod(Empty, z.array(Rule)),
  /** `task` names the rule's task or that task's project, unless the scope is `everywhere`. */
  'rule/add': defineMethod(
    z.object({
      effect: Effect,
      kind: RuleKind,
      pattern: z.string().max(LIMITS.rulePattern),
      scope: RuleScope,
      task: Id.optional(),
    }),
    Rule,
  ),
  /** Returns the verdict that a command would get, and that of each simple command in it. */
  'rule/explain': defineMethod(
    z.object({ command: z.string().max(LIMITS.command), task: Id.optional(), mode: Mode.optional() }),
    Verdict.extend({ mode: Mode, parts: z.array(Verdict.extend({ command: z.string() })) }),
  ),

  /** Lists entries oldest first from `after` or, with `newestFirst`, newest first from `before`. */
  'audit/list': defineMethod(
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
      newestFirst: z.boolean().optional(),
      limit: z.int().min(1).max(1000).optional(),
    }),
    z.object({ entries: z.array(AuditEntry), more: z.boolean() }),
  ),
  'network/list': defineMethod(OfTask, z.array(Traffic)),
  'audit/verify': defineMethod(Empty, AuditCheck),

  /**
   * With `selfTest`, it also tests each isolation's boundary. While the VM's last pass is valid, only `recheck` repeats
   * its test.
   */
  'doctor/run': defineMethod(
    z.object({ recheck: z.boolean(), report: z.boolean(), selfTest: z.boolean() }).partial(),
    DoctorResult,
  ),
  'engine/status': defineMethod(
    Empty,
    z.object({ pid: z.number(), vms: z.array(z.object({ task: Id, pid: z.number() })) }),
  ),
  'engine/stop': defineMethod(Empty, Empty),
};

export type MethodName = keyof typeof methods;
export type Params<M extends MethodName> = z.infer<(typeof methods)[M]['params']>;
export type Result<M extends MethodName> = z.infer<(typeof methods)[M]['result']>;
