import type { Services } from '../tasks/services.ts';
import type { TaskLookup } from '../tasks/task.ts';

export type InboxServices = Pick<Services, 'db' | 'gate' | 'chat'> & { tasks: TaskLookup };
