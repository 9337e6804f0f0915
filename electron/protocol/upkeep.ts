import * as z from 'zod';
import { Failure } from './failure.ts';
import { LIMITS } from './limits.ts';
import { method, None, OfTask, Text } from './method.ts';
import { Id, Isolation, Task } from './task.ts';
import { visibleLine } from './visible.ts';

/** What a step would do, in words for people. It is shown before the step is taken. */
export const Outlook = z.array(z.object({ heading: z.string(), items: z.array(z.string()) }));
export type Outlook = z.infer<typeof Outlook>;

const ITEM = '  - ';

/** What a step fails with when it has had no yes. */
export function unconfirmed(outlook: Outlook): Failure {
  const lines = outlook.flatMap(({ heading, items }) => [
    `${visibleLine(heading)}:`,
    ...items.map((item) => ITEM + visibleLine(item)),
  ]);
  return new Failure('changes_would_be_lost', [...lines, 'Nothing was done.'].join('\n'));
}

/** The outlook that the message of `unconfirmed` was made from. */
export function outlookIn(message: string): Outlook {
  const outlook: Outlook = [];
  for (const line of message.split('\n').slice(0, -1)) {
    if (line.startsWith(ITEM)) outlook.at(-1)?.items.push(line.slice(ITEM.length));
    else outlook.push({ heading: line.replace(/:$/, ''), items: [] });
  }
  return outlook;
}

const StartingPoint = z.object({
  isolation: Isolation,
  /** The title of the task that it was kept from. Null when the set-up script made it. */
  keptFrom: z.string().nullable(),
  /** The ignored files and folders that it brings, as `<folder>/<path>`. */
  brings: z.array(z.string()),
  createdAt: z.number(),
});
export type StartingPoint = z.infer<typeof StartingPoint>;

const SetUpRun = z.object({
  isolation: Isolation,
  state: z.enum(['running', 'done', 'failed', 'stopped']),
  /** The task that it runs in, which goes when it ends. Its approvals are that task's. */
  task: Id,
  /** While it runs, what it is doing. Afterwards how it ended, and what to do. */
  detail: z.string(),
  startedAt: z.number(),
});
export type SetUpRun = z.infer<typeof SetUpRun>;

const Project = z.object({
  id: Id,
  paths: z.array(z.string()),
  script: z.string().nullable(),
  /** At most one of each for an isolation. */
  points: z.array(StartingPoint),
  runs: z.array(SetUpRun),
});
export type Project = z.infer<typeof Project>;

const CleanUp = z.object({
  /** Archived tasks whose machines go, or went. */
  reclaimed: z.array(z.object({ task: Id, bytes: z.number() })),
  /** Archived tasks whose machines hold work that is nowhere else. */
  spared: z.array(z.object({ task: Id, reason: z.string() })),
  /** Running tasks, which give back the blocks that they no longer use. */
  trimmed: z.array(Id),
  freed: z.number(),
  warnings: z.array(z.string()),
});
export type CleanUp = z.infer<typeof CleanUp>;

/** A project's id, or that of one of its tasks. The isolation is that task's, or else `vm`, unless given. */
const OfProject = z.object({ project: Id, isolation: Isolation.optional() });
/** Without `yes` it fails with `changes_would_be_lost`, and the message is its outlook. */
const Confirmed = OfTask.extend({ yes: z.boolean().optional() });

/** Where machines come from, and how they are mended and given up. */
export const upkeepMethods = {
  /** Those that have a folder, and a task, a script or a starting point. */
  'project/list': method(None, z.array(Project)),
  'project/read': method(OfProject, Project),
  /** Starts the set-up script on a new machine, and with `script` first saves that. Returns at once. */
  'project/prepare': method(OfProject.extend({ script: z.string().max(LIMITS.setUpScript).optional() }), SetUpRun),
  /** The latest run, with its output from a place on. `missed` counts the characters that are no longer kept. */
  'project/output': method(
    OfProject.extend({ from: z.int().min(0) }),
    z.object({ run: SetUpRun, output: z.string(), missed: z.number(), next: z.number() }),
  ),
  /** Returns when no set-up of the project runs. */
  'project/stop': method(OfProject, Project),
  /** Removes the starting point of an isolation, or the script. Tasks that began from it keep what they have. */
  'project/forget': method(OfProject.extend({ what: z.enum(['point', 'script']) }), Project),
  /** Makes the task's machine its project's starting point. `without` holds names from the outlook's `brings`. */
  'project/keep': method(Confirmed.extend({ without: z.array(Text).max(2000).optional() }), Project),

  /** A fork's is empty unless it would end something. `brings` is empty but for `keep`. */
  'task/outlook': method(
    OfTask.extend({ step: z.enum(['fork', 'keep', 'reset', 'repair']) }),
    z.object({ outlook: Outlook, brings: z.array(z.string()) }),
  ),
  /** Gives the new task. It needs `yes` only where its outlook is not empty. */
  'task/fork': method(Confirmed, Task),
  'task/reset': method(Confirmed, None),
  /** Gives the step that helped, once the sandbox runs. */
  'task/repair': method(Confirmed, z.object({ step: z.enum(['restart', 'system', 'disk']), detail: z.string() })),
  /** Without `reclaim` it only tells what it would do. With it, of the archived tasks only those are reclaimed. */
  'storage/reclaim': method(z.object({ reclaim: z.array(Id).optional() }), CleanUp),
};
