import { type Command, Option } from 'commander';
import { Failure } from '../../../protocol/failure.ts';
import { plural } from '../../../protocol/format.ts';
import {
  getProvider,
  type ModelServer,
  type ModelSettings,
  Provider,
  URL_VARIABLES,
} from '../../../protocol/models.ts';
import type { Task } from '../../../protocol/task.ts';
import { formatServerLabel } from '../../../protocol/usage.ts';
import { call } from '../../connection.ts';
import { formatTable, print, printNote } from '../../output.ts';
import { readKey } from '../../terminal/prompts.ts';

export const KEY_LABELS = { stored: 'key stored', environment: 'key from the environment', none: 'no key' };

const SERVER_STATE_SUFFIXES = {
  ready: '',
  removed: ', which has been removed',
  changed: ', whose address has been changed',
};

export function formatServers(servers: readonly ModelServer[]): string[] {
  const rows = servers.map(({ name, provider, url, key, workspace, isDefault, tasks }) => [
    name,
    provider + (isDefault ? ' (default)' : ''),
    url,
    KEY_LABELS[key] + (workspace ? `, workspace ${workspace}` : ''),
    plural(tasks, 'task'),
  ]);
  return formatTable(rows, 'No server is stored.');
}

export function describeTaskServer({ model, server }: Task): string {
  if (server) return formatServerLabel(server) + SERVER_STATE_SUFFIXES[server.state];
  return getProvider(model) === 'local' ? 'this computer' : 'not chosen yet';
}

/** Warns if an environment variable names another address than the one that the task uses. */
export function warnOfIgnoredAddress({ id, model, server }: Task): void {
  const provider = getProvider(model);
  if (!server || !provider || provider === 'local') return;
  const variable = URL_VARIABLES[provider];
  const given = URL.parse(process.env[variable]?.trim() ?? '')?.href.replace(/\/+$/, '');
  if (!given || [server.url, server.url.replace(/\/v\d\w*$/, '')].includes(given)) return;
  printNote(
    `This task stays with ${formatServerLabel(server)}, whatever ${variable} says. "guesthouse model ${id} --url ADDRESS" moves it.`,
  );
}

function printServers({ servers }: ModelSettings): void {
  print(servers, formatServers(servers));
}

/** Changes a server, and warns if that leaves tasks without one. */
async function changeServer(change: () => Promise<ModelSettings>): Promise<void> {
  const inUse = ({ servers }: ModelSettings): number => servers.reduce((sum, { tasks }) => sum + tasks, 0);
  const before = inUse(await call('model/read', {}));
  const settings = await change();
  printServers(settings);
  const left = before - inUse(settings);
  if (left > 0)
    printNote(`${plural(left, 'task')} will send nothing until moved, with "guesthouse model TASK --server NAME".`);
}

interface ServerOptions {
  provider: Provider;
  url?: string;
  keyStdin?: boolean;
  workspace?: string;
}

export function addServerCommands(models: Command): void {
  const servers = models.command('servers').description('list, add, edit, rename and remove model servers');
  servers.action(async () => printServers(await call('model/read', {})));

  servers
    .command('add <name>')
    .description('store a server, and change nothing for new tasks')
    .addOption(
      new Option('--provider <provider>', 'its format')
        .choices(Provider.exclude(['local']).options)
        .default('compatible'),
    )
    .option('--url <address>', "its address, if not the provider's own")
    .option('--key-stdin', 'read its key from standard input')
    .option('--workspace <id>', 'the Anthropic workspace that its key acts in')
    .action(async (server: string, { provider, url, keyStdin, workspace }: ServerOptions) => {
      const key = keyStdin ? await readKey() : undefined;
      printServers(await call('modelServer/add', { server, provider, url, key, workspace }));
    });

  servers
    .command('edit <name>')
    .description("change a server's key, address or workspace")
    .option('--url <address>', 'a new address, to which neither its key nor its tasks follow')
    .option('--key-stdin', 'read a new key from standard input')
    .option('--workspace <id>', 'a new Anthropic workspace, or "" for none')
    .action(async (server: string, { url, keyStdin, workspace }: ServerOptions) => {
      if ((url ?? workspace) === undefined && !keyStdin)
        throw new Failure('usage', 'Give --url, --key-stdin or --workspace.');
      const key = keyStdin ? await readKey() : undefined;
      await changeServer(() => call('modelServer/edit', { server, url, key, workspace }));
    });

  servers
    .command('rename <name> <new>')
    .description('give a server another name')
    .action(async (server: string, name: string) => printServers(await call('modelServer/edit', { server, name })));

  servers
    .command('rm <name>')
    .alias('remove')
    .description('forget a server and its key')
    .action((server: string) => changeServer(() => call('modelServer/remove', { server })));
}
