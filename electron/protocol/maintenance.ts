import * as z from 'zod';
import { defineMethod, Empty, OfTask, Text } from './define-method.ts';
import { Failure } from './failure.ts';
import { LIMITS } from './limits.ts';
import { Id, Isolation, Task } from './task.ts';
import { escapeLine } from './text/hidden-characters.ts';

/** An impact preview tells the user what an operation would do, before they confirm it. */
export const ImpactPreview = z.array(z.object({ heading: z.string(), items: z.array(z.string()) }));
export type ImpactPreview = z.infer<typeof ImpactPreview>;

const ITEM_PREFIX = '  - ';

/** Returns the failure of an operation that the user has not confirmed. Its message is the impact preview. */
export function confirmationRequired(preview: ImpactPreview): Failure {
  const lines = preview.flatMap(({ heading, items }) => [
    `${escapeLine(heading)}:`,
    ...items.map((item) => ITEM_PREFIX + escapeLine(item)),
  ]);
  return new Failure('changes_would_be_lost', [...lines, 'Nothing was done.'].join('\n'));
}

/** Recovers the impact preview from the message of `confirmationRequired`. */
export function parseImpactPreview(message: string): ImpactPreview {
  const preview: ImpactPreview = [];
  for (const line of message.split('\n').slice(0, -1)) {
    if (line.startsWith(ITEM_PREFIX)) preview.at(-1)?.items.push(line.slice(ITEM_PREFIX.length));
    else preview.push({ heading: line.replace(/:$/, ''), items: [] });
  }
  return preview;
}

/** New tasks of a project start from its template. The UI and the CLI call it a starting point. */
const ProjectTemplate = z.object({
  isolation: Isolation,
  /**
   * This is the title of the task that the template was made from. It is null when the set-up script made the template.
   */
  keptFrom: z.string().nullable(),
  /** The template includes these ignored files and folders, written as `<folder>/<path>`. */
  brings: z.array(z.string()),
  createdAt: z.number(),
});
export type ProjectTemplate = z.infer<typeof ProjectTemplate>;

const SetUpRun = z.object({
  isolation: Isolation,
  state: z.enum(['running', 'done', 'failed', 'stopped']),
  /** The script runs in this temporary task, which also owns its approvals. The task is removed when the run ends. */
  task: Id,
  /** During the run, this says what it is doing. Afterwards it says how the run ended, and what to do. */
  detail: z.string(),
  startedAt: z.number(),
});
export type SetUpRun = z.infer<typeof SetUpRun>;

const Project = z.object({
  id: Id,
  paths: z.array(z.string()),
  script: z.string().nullable(),
  /** A project has at most one template and one run for each isolation. */
  points: z.array(ProjectTemplate),
  runs: z.array(SetUpRun),
});
export type Project = z.infer<typeof Project>;

const ReclaimReport = z.object({
  /** The machines of these archived tasks were deleted, or would be. */
  reclaimed: z.array(z.object({ task: Id, bytes: z.number() })),
  /** These archived tasks keep their machines, which hold work that is nowhere else. */
  spared: z.array(z.object({ task: Id, reason: z.string() })),
  /** These running tasks give back the disk blocks that they no longer use. */
  trimmed: z.array(Id),
  freed: z.number(),
  warnings: z.array(z.string()),
});
export type ReclaimReport = z.infer<typeof ReclaimReport>;

/** `project` is the id of a project or of one of its tasks. The isolation defaults to that task's, or else to `vm`. */
const OfProject = z.object({ project: Id, isolation: Isolation.optional() });
/** Without `yes`, the method fails with `changes_would_be_lost`, and the message is its impact preview. */
const Confirmed = OfTask.extend({ yes: z.boolean().optional() });

/** These methods manage templates and set-up scripts, and fork, reset, repair and reclaim machines. */
export const maintenanceMethods = {
  /** Lists the projects that have a folder and also a task, a script or a template. */
  'project/list': defineMethod(Empty, z.array(Project)),
  'project/read': defineMethod(OfProject, Project),
  /** Starts the set-up script on a new machine, and returns at once. `script` first replaces the stored script. */
  'project/prepare': defineMethod(
    OfProject.extend({ script: z.string().max(LIMITS.setUpScript).optional() }),
    SetUpRun,
  ),
  /** Returns the latest run, with its output after `from`. `missed` counts the characters that are no longer kept. */
  'project/output': defineMethod(
    OfProject.extend({ from: z.int().min(0) }),
    z.object({ run: SetUpRun, output: z.string(), missed: z.number(), next: z.number() }),
  ),
  /** Stops the project's set-up runs, and returns when they have ended. */
  'project/stop': defineMethod(OfProject, Project),
  /** Removes an isolation's template, or the script. Tasks that started from the template keep what they have. */
  'project/forget': defineMethod(OfProject.extend({ what: z.enum(['point', 'script']) }), Project),
  /** Makes the task's machine its project's template. `without` holds names from the `brings` of `task/outlook`. */
  'project/keep': defineMethod(Confirmed.extend({ without: z.array(Text).max(2000).optional() }), Project),

  /**
   * Returns a step's impact preview. That of a fork is empty unless the fork needs confirming. Only `keep` fills
   * `brings`.
   */
  'task/outlook': defineMethod(
    OfTask.extend({ step: z.enum(['fork', 'keep', 'reset', 'repair']) }),
    z.object({ outlook: ImpactPreview, brings: z.array(z.string()) }),
  ),
  /** Returns the new task. It needs `yes` only if its impact preview is not empty. */
  'task/fork': defineMethod(Confirmed, Task),
  'task/reset': defineMethod(Confirmed, Empty),
  /** Returns the repair step that worked, once the sandbox runs. */
  'task/repair': defineMethod(Confirmed, z.object({ step: z.enum(['restart', 'system', 'disk']), detail: z.string() })),
  /**
   * Without `reclaim`, it only reports what it would do. With `reclaim`, it deletes the machines of only those archived
   * tasks.
   */
  'storage/reclaim': defineMethod(z.object({ reclaim: z.array(Id).optional() }), ReclaimReport),
};
