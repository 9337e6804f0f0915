import { existsSync, mkdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { type LoginEntry, type RunTool, wrapUnusualProgram, writeEntryFile } from './entry.ts';

/** logind keeps a file here for each account that lingers. `loginctl` fails for an account that has no session. */
const LINGER_FOLDER = '/var/lib/systemd/linger';

/** Even inside quotes, systemd expands specifiers after % and variables after $, unless these are doubled. */
function quote(word: string): string {
  return `"${word.replace(/["\\]/g, '\\$&').replace(/[%$]/g, '$&$&')}"`;
}

export function formatUnit(command: readonly string[]): string {
  return `# Guesthouse wrote this file. "guesthouse autostart off" removes it.
[Unit]
Description=Guesthouse, for its tasks and schedules
StartLimitIntervalSec=600
StartLimitBurst=10

[Service]
ExecStart=${wrapUnusualProgram(command).map(quote).join(' ')}
Restart=on-failure
RestartSec=5
# Only the main process is signalled, so that the engine can power off its VMs. It gives them a minute.
KillMode=mixed
TimeoutStopSec=75
# A command that runs out of memory in a sandbox must not end the other tasks.
OOMPolicy=continue

[Install]
WantedBy=default.target
`;
}

/**
 * This is a systemd user unit. It is enabled with the link that `systemctl enable` would make, since that command fails
 * in a shell without a session, as after `su`.
 */
export function createSystemdEntry(configFolder: string, name: string, systemctl: RunTool): LoginEntry {
  const unit = `${name}.service`;
  const place = join(configFolder, 'systemd', 'user', unit);
  const link = join(dirname(place), 'default.target.wants', unit);
  return {
    place,
    // A masked unit is a link to /dev/null.
    isOn: async () => existsSync(place) && existsSync(link) && statSync(place).isFile(),
    async write(command) {
      writeEntryFile(place, formatUnit(command));
      mkdirSync(dirname(link), { recursive: true });
      rmSync(link, { force: true });
      symlinkSync(place, link);
      await systemctl(['--user', 'daemon-reload']);
    },
    // systemd is not reloaded, so that a service that still runs keeps its orderly way of stopping.
    async remove() {
      for (const path of [link, place]) rmSync(path, { force: true });
    },
    async start() {
      await systemctl(['--user', 'reset-failed', unit]);
      return (await systemctl(['--user', 'start', unit])) !== null;
    },
    async findProblem() {
      const shown = await systemctl(['--user', 'show', unit, '--property=LoadState,ActiveState']);
      if (shown === null) {
        return (
          'systemd does not answer for your account here, so it may never start Guesthouse. Log in directly, not ' +
          'through su or sudo, and look again. Without systemd, have your system run "guesthouse engine run".'
        );
      }
      if (!/^LoadState=loaded$/m.test(shown))
        return `systemd has not loaded ${place}. "systemctl --user status ${unit}" says why.`;
      return /^ActiveState=failed$/m.test(shown)
        ? `The service has failed. "journalctl --user -u ${unit}" says why. Then switch this on again.`
        : null;
    },
    isLingering: () => existsSync(join(LINGER_FOLDER, userInfo().username)),
  };
}
