import type { processMethods } from '../../../protocol/processes.ts';
import type { Handlers } from './handler.ts';

export const processHandlers: Handlers<typeof processMethods> = {
  'process/open': (params, { tasks }, { processes }) => processes.open(tasks.get(params.task), params),
  'process/write': ({ process, data }, _engine, { processes }) => processes.write(process, data),
  'process/acknowledge': ({ process, bytes }, _engine, { processes }) => processes.acknowledge(process, bytes),
  'process/resize': ({ process, ...size }, _engine, { processes }) => processes.resize(process, size),
  'process/close': ({ process }, _engine, { processes }) => processes.close(process),
};
