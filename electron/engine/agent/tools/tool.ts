import * as z from 'zod';
import type { FileService } from '../../folders/guest/service.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { Outcome } from '../../gate/gate.ts';
import type { Policy, Subject } from '../../gate/subject.ts';
import type { NetworkWatch } from '../../network/egress.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Handovers } from '../handovers.ts';
import type { Jobs } from '../jobs/jobs.ts';

/**
 * Everything that a tool can reach: a running sandbox whose copies are up to date, and the task's services around it.
 */
export interface Workbench {
  sandbox: Sandbox;
  files: FileService;
  cwd: string;
  handovers: Pick<Handovers, 'offer'>;
  jobs: Jobs;
  /** Hold the result while something runs that may change the copies. */
  working(): Disposable;
  watchNetwork(): NetworkWatch;
  /** Brings the sandbox's changes to the host, and returns warnings about any that could not be collected. */
  collect(): Promise<string[]>;
}

export interface ToolRun {
  action: StoredAction;
  bench: Workbench;
  signal: AbortSignal;
  policy(): Policy;
  /** Reports that there is new output. It takes a function, since most of a flood of output is never shown. */
  onOutput(current: () => string): void;
}

export interface Facts {
  subject: Subject;
  preview?: string | null;
}

export interface ToolTerms<Args> {
  name: string;
  description: string;
  parameters: z.ZodType<Args>;
  /** Gathers what the gate needs to judge a call. It has no side effects, and opens the sandbox only if it must. */
  inspect(args: Args, bench: () => Promise<Workbench>): Promise<Facts>;
}

export interface SandboxTool<Args = unknown> extends ToolTerms<Args> {
  run(args: Args, run: ToolRun): Promise<Outcome>;
}

/** A tool that the engine answers by itself, so that it needs no running sandbox. */
export interface EngineTool<Args = unknown> extends ToolTerms<Args> {
  answer(args: Args, run: Omit<ToolRun, 'bench'>): Promise<Outcome>;
}

export type Tool = SandboxTool | EngineTool;

/** Half a surrogate pair cannot be encoded as UTF-8, so what ran would differ from what was shown. */
export const Text = z.string().refine((text) => text.isWellFormed(), 'holds a broken Unicode character');

export const Line = Text.min(1).refine((text) => !text.includes('\0'), 'holds a NUL character');
