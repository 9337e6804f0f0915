import type { Folder } from '../../../protocol/task.ts';
import { findExpansion } from '../../agent/commands/expansions.ts';
import { listSavedPrompts, removePrompt, savePrompt } from '../../agent/commands/saved-prompts.ts';
import { nameFolder } from '../../folders/connect.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const slashCommandHandlers: Handlers<MethodsOf<'command' | 'prompt'>, 'db' | 'tasks' | 'commands'> = {
  'command/list': async ({ task, folders: paths = [], isolation = 'vm' }, { tasks, commands }) => {
    if (task !== undefined) return commands.list(tasks.get(task).id);
    const folders: Folder[] = [];
    for (const path of paths) folders.push(nameFolder(await tasks.resolveFolder(path), false, folders));
    return commands.listForNewTask(folders, isolation);
  },
  'command/expansion': ({ message }, { db }) => ({ text: findExpansion(db, message) }),
  'prompt/list': (_params, { db }) => listSavedPrompts(db),
  'prompt/save': (params, { db }) => savePrompt(db, params),
  'prompt/remove': ({ name }, { db }) => removePrompt(db, name),
};
