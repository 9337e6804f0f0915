import type { reviewMethods } from '../../../protocol/review.ts';
import type { Handlers } from './handler.ts';

export const reviewHandlers: Handlers<typeof reviewMethods> = {
  'changes/compare': (params, { tasks }, { signal }) => tasks.get(params.task).reviewer.compare(params, signal),
  'changes/lines': (params, { tasks }) => tasks.get(params.task).reviewer.lines(params),
};
