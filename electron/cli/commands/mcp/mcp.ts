import { readFile } from 'node:fs/promises';
import { text as readAll } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { Failure, failedWith, getErrorMessage } from '../../../protocol/failure.ts';
import { plural } from '../../../protocol/format.ts';
import {
  canSignIn,
  type ImportCandidate,
  MCP_LIMITS,
  MCP_SERVER_NOTES,
  type McpServer,
  type SavedMcpServer,
  type SecretChoices,
  type ServerDefinition,
} from '../../../protocol/mcp.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import { collectValues, parseWholeNumber, resolveUserPath } from '../../arguments.ts';
import { call } from '../../connection.ts';
import { EXIT, formatTable, indent, print, printNote, printTable } from '../../output.ts';
import { addTaskOptions } from '../tasks.ts';
import {
  askSecretConsent,
  assignChoicesToServers,
  formatSecretFlags,
  formatSecrets,
  parseSecretChoices,
  type SecretOptions,
  withSecretOptions,
} from './secrets.ts';
import { logIn, logOut, withLoginOptions } from './sign-in.ts';

interface PlacementOptions {
  task?: string;
  replace?: boolean;
}

const PROJECT_SCOPE_OPTION = ['--task <task>', "only for that task's project"] as const;
const TASK_LOOKUP_OPTION = ['--task <task>', 'the one that this task has'] as const;
const REPLACE_OPTION = ['--replace', 'in place of a server of the same name'] as const;

/** Parses `NAME=VALUE` assignments. A bare `NAME` takes its value from this command's environment. */
function parseAssignments(assignments: readonly string[] = []): Record<string, string> {
  const pairs = assignments.map((assignment) => {
    const [name = '', ...rest] = assignment.split('=');
    const value = rest.length > 0 ? rest.join('=') : process.env[name];
    if (value === undefined) throw new Failure('usage', `${name} is not set. Set it, or write ${name}=VALUE.`);
    return [name, value];
  });
  return Object.fromEntries(pairs);
}

function parseHeaders(lines: readonly string[] = []): Record<string, string> {
  const pairs = lines.map((line) => {
    const [name = '', ...rest] = line.split(':');
    if (rest.length === 0) throw new Failure('usage', 'Write a header as "Name: value".');
    return [name.trim(), rest.join(':').trim()];
  });
  return Object.fromEntries(pairs);
}

function describeServerStatus({ enabled, problem, tools, signIn }: McpServer): string {
  if (!enabled) return 'off';
  if (signIn === 'needed' || signIn === 'lapsed') return 'needs a sign-in';
  if (problem) return 'broken';
  return (tools ? plural(tools.length, 'tool') : 'not yet used') + (signIn ? ', signed in' : '');
}

function indentLines(lines: readonly string[]): string[] {
  return indent(lines.flatMap((line) => line.split('\n')));
}

function formatRevokedRules(patterns: readonly string[]): string[] {
  return patterns.map((pattern) => `The rule that allowed ${pattern} is revoked.`);
}

function formatSavedServer({ server, change, warnings, revoked }: SavedMcpServer): string[] {
  const what = { added: 'Added', replaced: 'Replaced', unchanged: 'Already there:' }[change];
  return [
    `${what} ${server.name} (${server.scope}${server.enabled ? '' : ', off'}): ${escapeLine(server.where)}`,
    ...indentLines([
      MCP_SERVER_NOTES[server.remote ? 'remote' : 'sandbox'],
      ...formatSecrets(server),
      ...warnings,
      ...(canSignIn(server) && !server.signIn ? [`If it needs an account: guesthouse mcp login ${server.name}`] : []),
      ...formatRevokedRules(revoked),
    ]),
  ];
}

function formatCandidate(candidate: ImportCandidate): string[] {
  const { name, where, variables, warnings, problem } = candidate;
  const needs = variables.length > 0 ? [`It needs a value for ${variables.join(', ')}.`] : [];
  return [
    `${name}: ${escapeLine(problem ?? where)}`,
    ...indentLines([...needs, ...formatSecrets(candidate), ...warnings]),
  ];
}

async function withReplaceHint<T>(work: Promise<T>): Promise<T> {
  return work.catch((error) => {
    if (!failedWith(error, 'name_taken')) throw error;
    throw new Failure(error.code, `${error.message} Add --replace to put this one in its place.`);
  });
}

async function findServer(name: string, task: string | undefined): Promise<McpServer> {
  const found = (await call('mcp/list', { task })).filter((server) => server.name === name || server.id === name);
  if (found.length > 1)
    throw new Failure(
      'usage',
      `Several servers are named ${name}. Add --task, or give an id: ${found.map(({ id, scope }) => `${id} (${scope})`).join(', ')}.`,
    );
  if (!found[0]) throw new Failure('not_found', `There is no MCP server ${name}. "guesthouse mcp list" lists them.`);
  return found[0];
}

async function listServers({ task }: PlacementOptions): Promise<void> {
  const [servers, found] = await Promise.all([call('mcp/list', { task }), call('mcp/found', { task })]);
  printTable(
    servers,
    'No MCP servers.',
    (server) => [
      server.name,
      describeServerStatus(server),
      server.remote ? 'remote' : 'sandbox',
      server.scope,
      server.where,
    ],
    ({ problem }) => problem?.split('\n') ?? [],
  );
  for (const file of found)
    printNote(
      `${file.path} names ${file.names.join(', ')}, and is not obeyed. "guesthouse mcp import FILE --task ${file.task} --dry-run" shows what it would add.`,
    );
}

interface AddOptions extends PlacementOptions, SecretOptions {
  env?: string[];
  header?: string[];
  cwd?: string;
  sse?: boolean;
  timeout?: number;
}

async function addServer(name: string, [command = '', ...args]: string[], options: AddOptions): Promise<void> {
  const { task, replace, env, header, cwd, sse, timeout } = options;
  const isRemote = /^[a-z]+:\/\//i.test(command);
  if (isRemote ? args.length > 0 || env || cwd : header || sse)
    throw new Failure('usage', 'An address takes --header and --sse. A command takes arguments, --env and --cwd.');
  const given = parseSecretChoices(options);
  // A variable that an existing route supplies needs no value.
  const suppliedByRoutes = Object.entries(given.routes).filter(
    ([key, to]) => /^[A-Za-z_]\w*$/.test(key) && !to.includes('://'),
  );
  const variables = { ...Object.fromEntries(suppliedByRoutes.map(([key]) => [key, ''])), ...parseAssignments(env) };
  const definition: ServerDefinition = isRemote
    ? { type: sse ? 'sse' : 'http', url: command, headers: parseHeaders(header), timeout }
    : { type: 'stdio', command, args, env: variables, cwd, timeout };
  const choices = await askSecretConsent(await call('mcp/inspect', { name, definition, choices: given }), given);
  const saved = await withReplaceHint(call('mcp/add', { name, definition, choices, task, replace }));
  print(saved, formatSavedServer(saved));
}

async function importFile(
  file: string,
  only: string[],
  options: PlacementOptions & SecretOptions & { var?: string[]; dryRun?: boolean },
): Promise<void> {
  const text = await (file === '-' ? readAll(process.stdin) : readFile(resolveUserPath(file), 'utf8')).catch(
    (error) => {
      throw new Failure('file_refused', `The file could not be read: ${getErrorMessage(error)}.`);
    },
  );
  if (text.length > MCP_LIMITS.file)
    throw new Failure('file_refused', 'The file is too large to be a list of servers.');
  // A file may come from anyone, so it gets only the variables that the user has named.
  const [values, given] = [parseAssignments(options.var), parseSecretChoices(options)];
  const preview = async (choices: Record<string, SecretChoices>): Promise<ImportCandidate[]> =>
    (await call('mcp/preview', { text, values, choices })).filter(
      ({ name }) => only.length === 0 || only.includes(name),
    );
  const choices = assignChoicesToServers(await preview({}), given);
  const candidates = await preview(choices);
  if (options.dryRun) return print(candidates, candidates.flatMap(formatCandidate));

  for (const { name, where, variables } of candidates) {
    const flags = variables
      .filter((variable) => !Object.hasOwn(values, variable))
      .map((variable) => `--var ${variable}`);
    if (flags.length === 0) continue;
    throw new Failure(
      'usage',
      `${name} (${escapeLine(where)}) asks for variables. Add ${flags.join(' ')} to hand them over from your environment, or --var NAME=VALUE. Nothing was added.`,
    );
  }
  for (const each of candidates)
    choices[each.name] = await askSecretConsent(each, choices[each.name] ?? parseSecretChoices({}));
  const skipped = candidates.filter(({ problem }) => problem !== null);
  const names = only.length > 0 ? only : candidates.filter(({ problem }) => problem === null).map(({ name }) => name);
  const saved = await withReplaceHint(
    call('mcp/import', { text, names, values, choices, task: options.task, replace: options.replace }),
  );
  print({ saved, skipped }, [
    ...saved.flatMap(formatSavedServer),
    ...skipped.map(({ name, problem }) => `Skipped ${name}: ${problem}`),
  ]);
  if (skipped.length > 0) process.exitCode = EXIT.failed;
}

async function testServer(name: string, { task }: PlacementOptions): Promise<void> {
  const { id, remote } = await findServer(name, task);
  if (!remote)
    printNote(
      'Starting it in the sandbox. If it has to download something, "guesthouse approvals" will show the question.',
    );
  const server = await call('mcp/test', { id, task });
  if (server.problem) throw new Failure('server_failed', `${server.name} does not work. ${server.problem}`);
  const tools = (server.tools ?? []).map((tool) => [
    `  ${tool.name}`,
    tool.description.split('\n', 1)[0]?.slice(0, 100) ?? '',
  ]);
  print(server, [
    `${server.name} works, and has ${plural(tools.length, 'tool')}.`,
    ...formatTable(tools),
    ...server.notes,
    ...(server.prompts.length > 0
      ? [`Its prompts: ${server.prompts.map((prompt) => `/${prompt.name}`).join(', ')}`]
      : []),
  ]);
}

async function showOrChangeSecrets(name: string, options: PlacementOptions & SecretOptions): Promise<void> {
  const found = await findServer(name, options.task);
  const isChange = Boolean(options.route ?? options.expose);
  const saved = isChange ? await call('mcp/secrets', { id: found.id, choices: parseSecretChoices(options) }) : null;
  const server = saved?.server ?? found;
  const undecided = server.secrets.filter(({ fate }) => fate === 'withheld');
  print(server, [
    ...(server.secrets.length > 0 ? formatSecrets(server) : [`No secret of ${name} comes near the sandbox.`]),
    ...undecided.map((secret) => `Run this again with ${formatSecretFlags(secret.name)}.`),
    ...(saved ? [...saved.warnings, ...formatRevokedRules(saved.revoked)] : []),
  ]);
}

function refuseAgentFlag(): never {
  throw new Failure(
    'usage',
    'A task that is served over MCP is driven by the agent that connects to it. To run an agent inside the sandbox, use "guesthouse run --agent NAME".',
  );
}

export function addMcpCommands(program: Command): void {
  const mcp = program
    .command('mcp [task]')
    .description(
      "serve a task's sandbox to another agent over MCP; its commands manage the MCP servers of our own agent",
    );
  const newTask = addTaskOptions(mcp);
  for (const flags of ['--agent <name>', '--subscription'])
    mcp.addOption(new Option(flags).hideHelp().argParser(refuseAgentFlag));
  const hasFlags = (): boolean => Object.keys(mcp.opts()).length > 0;
  mcp.hook('preAction', (_mcp, command) => {
    if (command !== mcp && hasFlags())
      throw new Failure(
        'usage',
        'The flags of "new" are only for serving. Name a project with --task, and put "--" before a command.',
      );
  });
  mcp.action(async (task: string | undefined) => {
    if (task !== undefined && hasFlags())
      throw new Failure('usage', 'Name a task, or give the flags for a new one, but not both.');
    if (task === undefined && !hasFlags() && process.stdin.isTTY) return mcp.outputHelp();
    // The server is a separate bundle, since loading it would slow every other command. It therefore has its own
    // Failure class.
    const { serveTask }: typeof import('./serve.ts') = await import(new URL('mcp-serve.js', import.meta.url).href);
    await serveTask(task ?? newTask()).catch((error) => {
      throw error.name === 'Failure' ? new Failure(error.code, error.message) : error;
    });
  });

  mcp
    .command('list')
    .description('list the MCP servers, and why one is broken')
    .option('--task <task>', 'only those of this task')
    .action(listServers);
  withSecretOptions(mcp.command('add <name> <address-or-command...>'))
    .description('add a server by its address, or by the command after "--" that runs it in the sandbox')
    .option(...PROJECT_SCOPE_OPTION)
    .option('--header <line>', '"Name: value", kept with the keys (repeatable)', collectValues)
    .option('--sse', 'the address speaks the older SSE transport')
    .option('--env <name[=value]>', 'a variable; for a secret the sandbox gets a stand-in (repeatable)', collectValues)
    .option('--cwd <dir>', 'where the command starts in the sandbox')
    .option(
      '--timeout <seconds>',
      `how long it may be silent; ${MCP_LIMITS.silentSeconds} unless given`,
      parseWholeNumber,
    )
    .option(...REPLACE_OPTION)
    .action(addServer);
  withSecretOptions(mcp.command('import <file> [names...]'))
    .description('add the servers of an "mcpServers" file; "-" is standard input')
    .option(...PROJECT_SCOPE_OPTION)
    .option('--var <name[=value]>', 'a variable that the file may use (repeatable)', collectValues)
    .option('--dry-run', 'only show what is in it')
    .option(...REPLACE_OPTION)
    .action(importFile);
  withSecretOptions(mcp.command('secrets <name>'))
    .description("show or change what becomes of a server's secrets")
    .option(...TASK_LOOKUP_OPTION)
    .action(showOrChangeSecrets);
  mcp
    .command('test <name>')
    .description('start a server and list its tools')
    .option('--task <task>', "in this task's sandbox")
    .action(testServer);
  withLoginOptions(mcp.command('login <name>'))
    .description('sign in to a remote server, with a browser on this computer or another')
    .option(...TASK_LOOKUP_OPTION)
    .action(async (name: string, options) => logIn(await findServer(name, options.task), options));
  mcp
    .command('logout <name>')
    .description('sign out of a remote server')
    .option(...TASK_LOOKUP_OPTION)
    .action(async (name: string, { task }: PlacementOptions) => logOut(await findServer(name, task)));
  for (const [verb, enabled] of [
    ['enable', true],
    ['disable', false],
  ] as const) {
    mcp
      .command(`${verb} <name>`)
      .description(`turn a server ${enabled ? 'on' : 'off'}`)
      .option(...TASK_LOOKUP_OPTION)
      .action(async (name: string, { task }: PlacementOptions) => {
        const server = await call('mcp/enable', { id: (await findServer(name, task)).id, enabled });
        print(server, `${server.name} is ${enabled ? 'on' : 'off'} (${server.scope}).`);
      });
  }
  mcp
    .command('remove <name>')
    .description('remove a server, its secrets, its sign-in and the rules that allow its tools')
    .option(...TASK_LOOKUP_OPTION)
    .action(async (name: string, { task }: PlacementOptions) => {
      const server = await findServer(name, task);
      const { revoked } = await call('mcp/remove', { id: server.id });
      print({ id: server.id, revoked }, [`Removed ${server.name} (${server.scope}).`, ...formatRevokedRules(revoked)]);
    });
}
