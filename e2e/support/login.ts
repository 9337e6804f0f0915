import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { CLI } from './world.ts';

/** This stands in for systemd. It starts the service once, and writes its exit status to the file `status`. */
const SYSTEMCTL = `#!/bin/sh
case $2 in
show) echo LoadState=loaded ;;
start) ("${process.execPath}" "${CLI}" engine run --login="$GUESTHOUSE_HOME"; echo $? > "$HOME/status") >/dev/null 2>&1 & ;;
esac
`;

/**
 * Gives a world an account of its own, so that start at login never reaches the developer's configuration, session bus
 * or systemd. Call it before the engine starts. `programs` are scripts to put first on PATH.
 */
export function isolateAccount(world, programs = {}) {
  const scripts = { systemctl: SYSTEMCTL, ...programs };
  const bin = world.folder('account/bin', scripts);
  for (const name of Object.keys(scripts)) chmodSync(join(bin, name), 0o755);
  const account = world.folder('account');
  Object.assign(world.env, {
    HOME: account,
    XDG_CONFIG_HOME: join(account, '.config'),
    XDG_DATA_HOME: join(account, '.local/share'),
    XDG_RUNTIME_DIR: account,
    DBUS_SESSION_BUS_ADDRESS: 'disabled:',
    PATH: `${bin}:${world.env.PATH}`,
  });
  return account;
}
