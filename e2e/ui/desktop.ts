import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { until } from '../support/world.ts';

/** Starts a display that no other test shares, on which the system's own dialogs can be answered with real keys. */
export async function startDisplay() {
  const server = spawn('Xvfb', ['-displayfd', '1', '-nolisten', 'tcp', '-screen', '0', '1400x900x24']);
  const [number] = await once(server.stdout, 'data');
  const DISPLAY = `:${String(number).trim()}`;
  const xdotool = async (...args) =>
    (await promisify(execFile)('xdotool', args, { env: { PATH: process.env.PATH, DISPLAY } })).stdout.trim();
  const find = (title) => xdotool('search', '--onlyvisible', '--name', title).catch(() => '');

  return {
    env: { DISPLAY, WAYLAND_DISPLAY: '', XDG_SESSION_TYPE: 'x11', GDK_BACKEND: 'x11' },
    /** Types a path into the GTK file dialog with this title and accepts it. Without a path, it cancels the dialog. */
    async answerFileDialog(title, path?) {
      const id = await until(() => find(title));
      // GTK drops keys while it is still reading a folder, so the answer is repeated until the dialog has closed.
      const closes = () => until(async () => !(await find(title)), 3).catch(() => false);
      await until(async () => {
        await xdotool('windowfocus', '--sync', id);
        if (path) await xdotool('key', 'ctrl+l', 'ctrl+a', 'type', '--delay', '2', path);
        await xdotool('sleep', '0.3', 'key', path ? 'Return' : 'Escape');
        return closes();
      });
    },
    stop: () => server.kill(),
  };
}
