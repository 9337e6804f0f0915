import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { app, type BrowserWindow, screen } from 'electron';
import * as z from 'zod';

const SavedBounds = z.object({
  version: z.literal(1),
  bounds: z.object({ x: z.int(), y: z.int(), width: z.int().min(1), height: z.int().min(1) }),
  maximized: z.boolean(),
});

function readJsonOrNull(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return null;
  }
}

/**
 * Restores the window's last position and size, fitted to the current screens, and saves them on closing. A file that a
 * newer version wrote is neither used nor overwritten.
 */
export function persistWindowBounds(window: BrowserWindow): void {
  const file = join(app.getPath('userData'), 'bounds.json');
  const found = readJsonOrNull(file);
  if (z.object({ version: z.number().gt(1) }).safeParse(found).success) return;
  const saved = SavedBounds.safeParse(found).data;
  if (saved) {
    const area = screen.getDisplayMatching(saved.bounds).workArea;
    const [width, height] = [Math.min(saved.bounds.width, area.width), Math.min(saved.bounds.height, area.height)];
    const x = Math.max(area.x, Math.min(saved.bounds.x, area.x + area.width - width));
    const y = Math.max(area.y, Math.min(saved.bounds.y, area.y + area.height - height));
    window.setBounds({ x, y, width, height });
    // Maximising would show a window that starts hidden.
    if (saved.maximized && window.isVisible()) window.maximize();
    else if (saved.maximized) window.once('show', () => window.maximize());
  }
  const save = (): void => {
    if (window.isDestroyed() || !window.isVisible()) return;
    try {
      writeFileSync(
        file,
        JSON.stringify({ version: 1, bounds: window.getNormalBounds(), maximized: window.isMaximized() }),
      );
    } catch {
      // A full disk must not keep the app from closing.
    }
  };
  window.on('close', save);
  app.on('before-quit', save);
}
