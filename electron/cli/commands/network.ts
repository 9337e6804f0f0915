import { type Command, Option } from 'commander';
import { Failure } from '../../protocol/failure.ts';
import type { Params } from '../../protocol/methods.ts';
import { listRouteTraits, PUBLISH_WARNING, type RouteAuth, type SavedRoute } from '../../protocol/network.ts';
import { parseWholeNumber } from '../arguments.ts';
import { call, serveUntilInterrupted } from '../connection.ts';
import { print, printNote, printTable } from '../output.ts';
import { askLine, confirm } from '../terminal/prompts.ts';

const MAX_SECRET_LENGTH = 8192;

interface RouteOptions {
  task?: string;
  name?: string;
  user?: string;
  header?: string;
  bearer?: boolean;
  readOnly?: boolean;
  writable?: boolean;
  npm?: string | boolean;
  pip?: string | boolean;
}

interface EditOptions extends RouteOptions {
  upstream?: string;
  everywhere?: boolean;
  secret?: boolean;
}

/** A secret is never taken from an argument, which the shell's history and other accounts would see. */
async function readSecret(): Promise<string> {
  printNote((await call('secret/describe', {})).storage);
  let secret = process.stdin.isTTY ? await askLine('Secret (not shown): ', true) : '';
  for await (const chunk of process.stdin.isTTY ? [] : process.stdin.setEncoding('utf8')) {
    secret += chunk;
    if (secret.length > MAX_SECRET_LENGTH) break;
  }
  if (secret.length > MAX_SECRET_LENGTH)
    throw new Failure('usage', `A secret can have ${MAX_SECRET_LENGTH} characters.`);
  if (!secret.trim()) throw new Failure('usage', 'No secret was given. Type it at the prompt, or pipe it in.');
  return secret;
}

function parseAuth({ user, header, bearer }: RouteOptions): RouteAuth | undefined {
  if (user !== undefined) return { kind: 'basic', user };
  if (header !== undefined) return { kind: 'header', header };
  return bearer ? { kind: 'bearer' } : undefined;
}

/** Sets only the fields that have a flag, so that the route's other settings stay as they are. */
function parseRouteSettings(
  options: RouteOptions,
): Pick<Params<'route/add'>, 'auth' | 'name' | 'readOnly' | 'npm' | 'pip'> {
  const use = (value: RouteOptions['npm']): string | null | undefined =>
    value === true ? '' : value === false ? null : value;
  const { name, readOnly, writable, npm, pip } = options;
  return { name, auth: parseAuth(options), readOnly: writable ? false : readOnly, npm: use(npm), pip: use(pip) };
}

function printSaved(route: SavedRoute): void {
  const verb = { added: 'Added', changed: 'Changed', unchanged: 'Nothing is different about' }[route.change];
  print(route, [
    `${verb} the route ${route.name} (${listRouteTraits(route).join(', ')}). In a sandbox, ${route.address} stands for ${route.upstream}.`,
    ...route.revoked.map((what) => `  Revoked ${what}.`),
  ]);
}

async function addRoute(upstream: string, options: RouteOptions): Promise<void> {
  printSaved(
    await call('route/add', {
      ...parseRouteSettings(options),
      task: options.task,
      upstream,
      secret: await readSecret(),
    }),
  );
}

async function editRoute(route: string, options: EditOptions): Promise<void> {
  if (Object.keys(options).length === 0)
    throw new Failure('usage', 'Say what to change. "guesthouse routes edit --help" lists the flags.');
  const [task, secret] = [options.everywhere ? null : options.task, options.secret ? await readSecret() : undefined];
  printSaved(
    await call('route/edit', { ...parseRouteSettings(options), route, upstream: options.upstream, task, secret }),
  );
}

function withRouteOptions(command: Command): Command {
  return command
    .option('--task <task>', "for this task's project, and not everywhere")
    .option('--name <name>', 'instead of the name of the host')
    .addOption(new Option('--bearer', 'send it as a bearer token, as a new route does').conflicts(['user', 'header']))
    .option('--user <name>', "send it as this user's password, as git servers want")
    .addOption(new Option('--header <name>', 'send it as the value of this header').conflicts('user'))
    .option('--read-only', "pass only GET, HEAD, OPTIONS and git's fetch")
    .addOption(new Option('--writable', 'pass writes too, as a new route does').conflicts('readOnly'))
    .option('--npm [scope]', "make it npm's registry, for all packages or for one @scope")
    .option('--no-npm', "no longer make it npm's registry")
    .option('--pip [path]', 'make it pip\'s index, which is at this path below the upstream (default: "simple")')
    .option('--no-pip', "no longer make it pip's index");
}

function addRouteCommands(program: Command): void {
  const routes = program.command('routes').description('let sandboxes use a secret without holding it');
  routes
    .command('list', { isDefault: true })
    .description('list the credential routes')
    .option('--task <task>', 'only those that hold for this task')
    .action(async (options: { task?: string }) => {
      const all = await call('route/list', options);
      printTable(all, 'No routes.', (route) => [
        route.name,
        route.upstream,
        route.address,
        listRouteTraits(route).join(', '),
        route.where,
      ]);
    });
  withRouteOptions(routes.command('add <upstream>'))
    .description('add a route, or replace its secret; that is read from a prompt or standard input')
    .action(addRoute);
  withRouteOptions(routes.command('edit <name>'))
    .description('change a route; with wider rights it loses its approvals and allow rules')
    .option('--upstream <address>', 'lead elsewhere; another server needs --secret too')
    .addOption(new Option('--everywhere', 'for all tasks').conflicts('task'))
    .option('--secret', 'read a new secret from a prompt or standard input')
    .action(editRoute);
  routes
    .command('remove <name>')
    .description('remove a route and forget its secret')
    .action(async (route: string) => print(await call('route/remove', { route }), `Removed the route ${route}.`));
}

async function listOrPublishPorts(task: string, port: number | undefined, { yes }: { yes?: boolean }): Promise<void> {
  if (port === undefined) {
    const ports = (await call('preview/list', { task })).map((offer) => ({ port: offer.port }));
    return printTable(ports, 'Nothing listens in the sandbox.', (offer) => [String(offer.port)]);
  }
  printNote(`${PUBLISH_WARNING} The desktop app has an isolated view.`);
  if (process.stdin.isTTY && !yes && !(await confirm('Publish it?')))
    throw new Failure('stopped', 'Nothing was published.');
  const { url } = await call('preview/publish', { task, port });
  await serveUntilInterrupted(() => {
    print({ url }, url);
    printNote('Open that address on this computer. Press Ctrl-C to stop.');
  });
}

export function addNetworkCommands(program: Command): void {
  addRouteCommands(program);
  program
    .command('preview')
    .description("list the sandbox's listening ports, or publish one to your browser until interrupted")
    .argument('<task>')
    .argument('[port]', '', parseWholeNumber)
    .option('--yes', 'do not ask first')
    .action(listOrPublishPorts);
}
