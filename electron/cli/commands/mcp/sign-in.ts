import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { Failure, failedWith, getErrorMessage } from '../../../protocol/failure.ts';
import { plural } from '../../../protocol/format.ts';
import { describeSignOut, type McpServer, type StartedSignIn, SUGGESTED_REDIRECT } from '../../../protocol/mcp.ts';
import { call } from '../../connection.ts';
import { print, printNote, wantsJson } from '../../output.ts';
import { readKey } from '../../terminal/prompts.ts';
import { openInBrowser } from '../engine.ts';

interface LoginOptions {
  browser: boolean;
  clientId?: string;
  clientSecret?: boolean;
  redirect?: string;
  scope?: string;
}

/** Whether a browser that this command opens would appear before the user. */
function hasScreen(): boolean {
  const { DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env;
  return process.platform === 'linux' ? Boolean(DISPLAY || WAYLAND_DISPLAY) : !SSH_CONNECTION;
}

/** Waits for the browser to come back, or for the address at which it ended to come on standard input. */
async function waitForReturn({ signIn }: StartedSignIn): Promise<McpServer> {
  const lines = createInterface({ input: process.stdin, terminal: false });
  lines.on('line', (address) => {
    if (address.trim())
      call('mcp/returnToSignIn', { signIn, address }).catch((error) => printNote(getErrorMessage(error)));
  });
  return call('mcp/awaitSignIn', { signIn }).finally(() => {
    lines.close();
    process.stdin.destroy();
  });
}

export function withLoginOptions(command: Command): Command {
  return command
    .option('--no-browser', 'only print the address of the page')
    .option('--client-id <id>', 'an app that you have registered, where Guesthouse cannot register itself')
    .option('--client-secret', "read that app's secret from standard input")
    .option('--redirect <address>', `that app's redirect address, such as ${SUGGESTED_REDIRECT}`)
    .option('--scope <scopes>', 'ask for these, separated by spaces, instead of those that the server names');
}

export async function logIn({ id, name }: McpServer, given: LoginOptions): Promise<void> {
  const { browser, clientId, redirect, scope } = given;
  const options = { clientId, redirect, scope, clientSecret: given.clientSecret ? await readKey() : undefined };
  const started = await call('mcp/startSignIn', { id, options }).catch((error) => {
    if (!failedWith(error, 'client_id_needed')) throw error;
    const hint = `Add --client-id ID, --client-secret if it has one, and --redirect with its redirect address, such as ${SUGGESTED_REDIRECT}.`;
    throw new Failure(error.code, `${error.message} ${hint}`);
  });
  printNote(`Sign in to ${name} on this page of ${new URL(started.url).host}:\n\n${started.url}\n`);
  printNote(
    `A browser on another computer ends at ${started.redirect}, which it cannot load. Then paste its whole address here.`,
  );
  if (browser && !wantsJson && process.stderr.isTTY && hasScreen()) openInBrowser(started.url);
  const server = await waitForReturn(started);
  if (server.problem) throw new Failure('server_failed', `You signed in, but ${name} does not work. ${server.problem}`);
  print(server, `Signed in to ${name}, which has ${plural(server.tools?.length ?? 0, 'tool')}.`);
}

export async function logOut({ id, name }: McpServer): Promise<void> {
  const result = await call('mcp/signOut', { id });
  print({ id, ...result }, describeSignOut(name, result));
}
