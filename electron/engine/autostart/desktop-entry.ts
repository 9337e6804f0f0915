import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { readTextOr } from '../base/files.ts';
import { type LoginEntry, wrapUnusualProgram, writeEntryFile } from './entry.ts';

/** A desktop first reads the line as a string with backslash escapes, and then reads the quoted words in it. */
function quote(word: string): string {
  return `"${word.replace(/["`$\\]/g, '\\$&').replace(/[\\%]/g, '$&$&')}"`;
}

export function formatDesktopEntry(command: readonly string[]): string {
  return `[Desktop Entry]
Type=Application
Name=Guesthouse
Comment=Shows the tray icon and notifications, without opening the window
Icon=guesthouse
Exec=${wrapUnusualProgram(command).map(quote).join(' ')}
`;
}

/** This is an XDG autostart entry, which Linux desktops run once the user's screen is there. */
export function createDesktopEntry(configFolder: string, name: string): LoginEntry {
  const place = join(configFolder, 'autostart', `${name}.desktop`);
  return {
    place,
    async isOn() {
      const text = await readTextOr(place, null);
      return text !== null && !/^(Hidden\s*=\s*true|X-GNOME-Autostart-enabled\s*=\s*false)\s*$/m.test(text);
    },
    write: async (command) => writeEntryFile(place, formatDesktopEntry(command)),
    remove: async () => rmSync(place, { force: true }),
  };
}
