import { Argument, type Command } from 'commander';
import { connectOrStartEngine } from '../../client/engine.ts';
import { adoptLoginSettings } from '../../client/login.ts';
import { attachSession } from '../../client/session.ts';
import { pickLoginVariables } from '../../protocol/autostart.ts';
import { Failure, failedWith } from '../../protocol/failure.ts';
import { APP_ROOT, call } from '../connection.ts';
import { EXIT, indent, print, printNote } from '../output.ts';

/**
 * Starts the engine unless one runs, and stays until it ends. A signal stops the engine in order. Only a crash makes
 * this fail, so a service manager restarts nothing that was stopped on purpose.
 */
export async function superviseEngine({ login }: { login?: string }): Promise<void> {
  if (login !== undefined && !adoptLoginSettings(login))
    return print({ pid: null, vms: [] }, `Start at login is not set up in ${login}, so nothing was started.`);
  const signalled = new Promise((resolve) => {
    for (const name of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(name, resolve);
  });
  // Without a hello, this also works on an engine of another version.
  const { peer, closed } = attachSession(await connectOrStartEngine(APP_ROOT));
  const wasStopped = peer.call('engine/supervise', { pid: process.pid, login: login !== undefined }).then(
    () => true,
    // An engine too old to know this method cannot say why it ends.
    (error) => !failedWith(error, 'engine_unreachable'),
  );
  let wasSignalled = false;
  void signalled.then(() => {
    wasSignalled = true;
    peer.call('engine/stop', {}).catch(() => {});
  });
  void peer.call('engine/status', {}).then(
    ({ pid }) => printNote(`The engine runs as process ${pid}.`),
    () => {},
  );
  await closed;
  if (!wasSignalled && !(await wasStopped))
    throw new Failure('engine_unreachable', 'The engine ended unexpectedly. Its log is engine.log in the data folder.');
  print({ pid: null, vms: [] }, 'The engine has stopped.');
}

export function addAutostartCommand(program: Command): void {
  program
    .command('autostart')
    .description('show or choose whether Guesthouse starts at login, so that schedules run')
    .addArgument(new Argument('[state]').choices(['on', 'off']))
    .action(async (wanted?: 'on' | 'off') => {
      const state = await (wanted
        ? call('autostart/set', { on: wanted === 'on', variables: pickLoginVariables(process.env) })
        : call('autostart/read', {}));
      print(state, [
        `Start at login is ${state.on ? 'on' : 'off'}.`,
        ...indent(state.entries.map(({ place }) => place)),
        ...(state.problem ? [state.problem] : state.notes),
      ]);
      if (state.problem) process.exitCode = EXIT.failed;
    });
}
