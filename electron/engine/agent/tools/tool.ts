import * as z from 'zod';
import type { FileService } from '../../folders/guest/file-service.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { ActionOutcome } from '../../gate/gate.ts';
import type { Policy, Subject } from '../../gate/subject.ts';
import type { BrowserHosts } from '../../network/browser-hosts.ts';
import type { NetworkWatch } from '../../network/failure-notes.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Jobs } from './jobs/jobs.ts';
import type { TaskFiles } from './task-files.ts';

/**
 * Everything that a tool can reach: a running sandbox whose copies are up to date, and the task's services around it.
 */
export interface ToolContext {
  sandbox: Sandbox;
  files: FileService;
  cwd: string;
  policy(): Policy;
  /** Returns some of the paths in the copies that have this name. They are absolute. */
  findPathsNamed(name: string): string[];
  taskFiles: Pick<TaskFiles, 'offer'>;
  jobs: Jobs;
  /** Whether the user has signed in to another agent in this sandbox. */
  mayHoldSignIn(): boolean;
  /** The same, after a fresh look in the sandbox. */
  checkForSignIn(): Promise<boolean>;
  /** Throws if a file holds the token of such a sign-in. */
  checkHoldsNoToken(path: string): Promise<void>;
  /** Hold the result while something runs that may change the copies. */
  markBusy(): Disposable;
  watchNetwork(): NetworkWatch;
  /** Starts the browser's way to the network, unless it has been started. */
  serveBrowser(): Promise<BrowserHosts>;
  /** Brings the sandbox's changes to the host, and returns warnings about any that could not be collected. */
  collectChanges(): Promise<string[]>;
}

export interface ToolRun {
  action: StoredAction;
  toolContext: ToolContext;
  signal: AbortSignal;
  policy(): Policy;
  /** Reports that there is new output. It takes a function, since most of a flood of output is never shown. */
  onOutput(current: () => string): void;
}

export interface CallFacts {
  subject: Subject;
  preview?: string | null;
}

export interface ToolSpec<Args> {
  name: string;
  description: string;
  parameters: z.ZodType<Args>;
  /** Gathers what the gate needs to judge a call. It has no side effects, and opens the sandbox only if it must. */
  inspect(args: Args, openToolContext: () => Promise<ToolContext>): Promise<CallFacts>;
}

export interface SandboxTool<Args = unknown> extends ToolSpec<Args> {
  run(args: Args, run: ToolRun): Promise<ActionOutcome>;
}

/** A tool that the engine answers by itself, so that it needs no running sandbox. */
export interface EngineTool<Args = unknown> extends ToolSpec<Args> {
  answer(args: Args, run: Omit<ToolRun, 'toolContext'>): Promise<ActionOutcome>;
}

export type Tool = SandboxTool | EngineTool;

/** Half a surrogate pair cannot be encoded as UTF-8, so what ran would differ from what was shown. */
export const Text = z.string().refine((text) => text.isWellFormed(), 'holds a broken Unicode character');

export const Line = Text.min(1).refine((text) => !text.includes('\0'), 'holds a NUL character');

/** Makes a number that starts at 1 optional. Models often give 0 for the start, or for an argument that they do not need. */
export function optionalFromOne(number: z.ZodNumber): z.ZodType<number | null | undefined> {
  return z.preprocess((value) => (value === 0 ? null : value), number.min(1).nullish()).optional();
}
