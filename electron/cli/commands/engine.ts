import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { connectIfRunning } from '../../client/engine.ts';
import { attachSession } from '../../client/session.ts';
import { LOGIN_OPTION } from '../../protocol/autostart.ts';
import type { Result } from '../../protocol/methods.ts';
import { parseWholeNumber } from '../arguments.ts';
import { call, serveUntilInterrupted } from '../connection.ts';
import { withEngineTimeout } from '../engine-timeout.ts';
import { print, printNote } from '../output.ts';
import { superviseEngine } from './autostart.ts';
import { runDoctor } from './doctor.ts';

const NO_ENGINE = { pid: null, vms: [] };

/**
 * Returns the running engine's status, and can stop it. It starts no engine and skips `client/hello`, so that it works
 * on an engine of any version.
 */
async function queryRunningEngine(stop: boolean): Promise<Result<'engine/status'> | null> {
  const socket = await connectIfRunning();
  if (!socket) return null;
  const { peer, closed } = attachSession(socket);
  const status = await withEngineTimeout(
    socket,
    peer.call('engine/status', {}).catch(() => null),
  );
  if (stop) await peer.call('engine/stop', {}).catch(() => {});
  else socket.destroy();
  // The socket closes as the engine exits, and its process is gone a moment later.
  await closed;
  if (stop) await sleep(50);
  return status;
}

export function openInBrowser(url: string): void {
  const openers: Partial<Record<NodeJS.Platform, string[]>> = {
    darwin: ['open'],
    // Explorer would show a folder instead for any address with "=" in it.
    win32: [`${process.env.SystemRoot}\\System32\\rundll32.exe`, 'url.dll,FileProtocolHandler'],
  };
  const [program = 'xdg-open', ...args] = openers[process.platform] ?? [];
  spawn(program, [...args, url], { stdio: 'ignore', detached: true })
    .on('error', () => printNote('No browser could be opened. Open the address yourself.'))
    .unref();
}

export function addEngineCommands(program: Command): void {
  program
    .command('doctor')
    .description('check this machine, and name the cause and the remedy of each problem')
    .option('--recheck', "test hardware acceleration and the VM's boundary again")
    .option('--report <file>', 'save a report with secrets removed, to hand on')
    .action(runDoctor);

  const group = program.command('engine').description('see, run or stop the background process');
  group
    .command('status')
    .description('show its process and its virtual machines')
    .action(async () => {
      const status = await queryRunningEngine(false);
      print(
        status ?? NO_ENGINE,
        status
          ? [`Engine: pid ${status.pid}`, ...status.vms.map(({ task, pid }) => `VM of ${task}: pid ${pid}`)]
          : 'No engine is running.',
      );
    });
  group
    .command('run')
    .description('keep it running until this is interrupted, for a service manager')
    .option(`${LOGIN_OPTION} <folder>`, 'for this data folder, with the variables that "autostart on" kept')
    .action(superviseEngine);
  group
    .command('stop')
    .description('stop it; approvals and changes are kept')
    .action(async () =>
      print(NO_ENGINE, (await queryRunningEngine(true)) ? 'The engine has stopped.' : 'No engine is running.'),
    );

  program
    .command('serve')
    .description('serve the app to a browser on this computer, until interrupted')
    .option('--port <port>', 'on this port', parseWholeNumber)
    .option('--open', 'and open it')
    .action(async (options: { port?: number; open?: boolean }) => {
      const { url, launchUrl } = await call('browser/open', { port: options.port, launch: options.open });
      await serveUntilInterrupted(() => {
        print({ url }, url);
        printNote('Open that address in your browser. Whoever has it can use Guesthouse as you. Press Ctrl-C to stop.');
        // Other accounts can read a command line, so the browser gets the single-use URL and not the lasting token.
        if (launchUrl) openInBrowser(launchUrl);
      });
    });
}
