import type { processMethods } from '../../../protocol/processes.ts';
import type { Handlers } from './handler.ts';

/** A reader that has lost interest is not waited for longer than this. */
const MAX_JOB_WAIT_MS = 20_000;

export const processHandlers: Handlers<typeof processMethods> = {
  'process/open': (params, { tasks }, { processes }) => processes.open(tasks.get(params.task), params),
  'process/write': ({ process, data }, _engine, { processes }) => processes.write(process, data),
  'process/acknowledge': ({ process, bytes }, _engine, { processes }) => processes.acknowledge(process, bytes),
  'process/close': ({ process }, _engine, { processes }) => processes.close(process),

  'terminal/open': ({ task, ...size }, { tasks }) => tasks.get(task).activity.terminals.open(size).view,
  'terminal/restart': ({ task, terminal }, { tasks }) => tasks.get(task).activity.terminals.get(terminal).restart(),
  'terminal/close': ({ task, terminal }, { tasks }) => tasks.get(task).activity.terminals.close(terminal),
  'terminal/attach': (params, { tasks }, { processes }) =>
    processes.views.attach(tasks.get(params.task).activity.terminals, params),
  'terminal/detach': ({ view }, _engine, { processes }) => processes.views.detach(view),
  'terminal/replay': ({ view }, _engine, { processes }) =>
    processes.views.use(view, (terminal, viewer) => terminal.replay(viewer)),
  'terminal/write': ({ view, data }, _engine, { processes }) =>
    processes.views.use(view, (terminal, viewer) => terminal.write(viewer, Buffer.from(data, 'base64'))),
  'terminal/acknowledge': ({ view }, _engine, { processes }) =>
    processes.views.use(view, (terminal, viewer) => terminal.acknowledge(viewer)),
  'terminal/resize': ({ view, ...size }, _engine, { processes }) =>
    processes.views.use(view, (terminal, viewer) => terminal.resize(viewer, size)),

  'job/read': async ({ task, job, from = 0, wait }, { tasks }, { signal }) => {
    const { jobs } = tasks.get(task).activity;
    if (wait) await jobs.wait(job, from, () => true, AbortSignal.any([signal, AbortSignal.timeout(MAX_JOB_WAIT_MS)]));
    return { job: jobs.get(job), ...jobs.read(job, from) };
  },
  'job/stop': ({ task, job }, { tasks }) => tasks.get(task).activity.jobs.stop(job, 'The user asked for that.'),
};
