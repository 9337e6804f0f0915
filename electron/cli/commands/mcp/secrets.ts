import type { Command } from 'commander';
import { Failure } from '../../../protocol/failure.ts';
import { describeSecret, type SecretChoices, type ServerOutline } from '../../../protocol/mcp.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import { collectValues } from '../../arguments.ts';
import { printNote, wantsJson } from '../../output.ts';
import { confirm } from '../../terminal/prompts.ts';

export interface SecretOptions {
  route?: string[];
  expose?: string[];
}

export function withSecretOptions(command: Command): Command {
  return command
    .option('--route <name=upstream>', 'the address or the route that a secret is for (repeatable)', collectValues)
    .option(
      '--expose <name>',
      'let a secret into the sandbox, where the agent can read it (repeatable)',
      collectValues,
    );
}

export function parseSecretChoices({ route = [], expose = [] }: SecretOptions): SecretChoices {
  const pairs = route.map((assignment) => {
    const [, name, to] = /^([^=]+)=(.+)$/s.exec(assignment) ?? [];
    if (!name) throw new Failure('usage', 'Write --route as NAME=https://api.example.com, or NAME=ROUTE.');
    return [name, to];
  });
  return { expose, routes: Object.fromEntries(pairs) };
}

/**
 * Assigns the --route and --expose choices to the servers of a file, by server name. If some servers need a choice for
 * a secret, only they get it, so that another server's secret of the same name, which a route can carry, is not
 * exposed.
 */
export function assignChoicesToServers(
  servers: readonly ServerOutline[],
  given: SecretChoices,
): Record<string, SecretChoices> {
  const findServersFor = (name: string): ServerOutline[] => {
    const all = servers.filter(
      ({ keys, secrets }) => keys.includes(name) || secrets.some((each) => each.name === name),
    );
    if (all.length === 0)
      throw new Failure(
        'usage',
        'A --route or --expose names nothing in these servers. --dry-run shows their secrets.',
      );
    const needing = all.filter(({ secrets }) => secrets.some((each) => each.name === name && each.fate === 'withheld'));
    return needing.length > 0 ? needing : all;
  };
  const ambiguous = Object.keys(given.routes).find((name) => findServersFor(name).length > 1);
  if (ambiguous)
    throw new Failure('usage', `Several servers have ${ambiguous}. Name the one that the route is for after the file.`);
  const assigned = servers.map((server) => {
    const isFor = (name: string): boolean => findServersFor(name).includes(server);
    const routes = Object.fromEntries(Object.entries(given.routes).filter(([name]) => isFor(name)));
    return [server.name, { expose: given.expose.filter(isFor), routes }];
  });
  return Object.fromEntries(assigned);
}

export function formatSecrets({ secrets }: ServerOutline): string[] {
  return secrets.map((secret) => escapeLine(describeSecret(secret)));
}

export function formatSecretFlags(name: string): string {
  return `--route=${name}=UPSTREAM or --expose=${name}`;
}

/**
 * Gets the user's consent for each secret that no route carries. It asks on a terminal, and otherwise fails without a
 * flag.
 */
export async function askSecretConsent(server: ServerOutline, choices: SecretChoices): Promise<SecretChoices> {
  const withheld = server.secrets.filter(({ fate }) => fate === 'withheld');
  const refusal = (): Failure => {
    const lines = withheld.map((secret) => `${describeSecret(secret)} Add ${formatSecretFlags(secret.name)}.`);
    return new Failure('usage', escapeLine(`${server.name}: ${lines.join(' ')} Nothing was added.`));
  };
  for (const secret of withheld) {
    if (!process.stdin.isTTY || wantsJson) throw refusal();
    printNote(
      escapeLine(
        `${server.name}: No route can carry ${secret.name}, which looks like a secret, because ${secret.why}.`,
      ),
    );
    if (!(await confirm(`Let ${secret.name} into the sandbox, where the agent can read it?`))) throw refusal();
  }
  return { ...choices, expose: [...choices.expose, ...withheld.map(({ name }) => name)] };
}
