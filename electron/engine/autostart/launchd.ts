import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { LoginPart } from '../../protocol/autostart.ts';
import { type LoginEntry, type RunTool, writeEntryFile } from './entry.ts';

const KEYS: Record<LoginPart, string[]> = {
  engine: [
    '<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>',
    '<key>ThrottleInterval</key><integer>30</integer>',
    '<key>ExitTimeOut</key><integer>75</integer>',
  ],
  app: ['<key>LimitLoadToSessionType</key><string>Aqua</string>'],
};

function toXmlString(text: string): string {
  return `<string>${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')}</string>`;
}

export function formatLaunchAgent(label: string, part: LoginPart, command: readonly string[]): string {
  const keys = [
    `<key>Label</key>${toXmlString(label)}`,
    `<key>ProgramArguments</key><array>${command.map(toXmlString).join('')}</array>`,
    '<key>RunAtLoad</key><true/>',
    // launchd would otherwise ration the processor and the disk for the engine and its VMs.
    '<key>ProcessType</key><string>Interactive</string>',
    ...KEYS[part],
  ];
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
${keys.map((key) => `  ${key}`).join('\n')}
</dict>
</plist>
`;
}

/** This is a launchd agent, which macOS loads when the user logs in at the screen. */
export function createLaunchAgent(userFolder: string, name: string, part: LoginPart, launchctl: RunTool): LoginEntry {
  const label = `app.${name}.${part}`;
  const place = join(userFolder, 'Library', 'LaunchAgents', `${label}.plist`);
  const domain = `gui/${process.getuid?.()}`;
  const service = `${domain}/${label}`;
  return {
    place,
    async isOn() {
      if (!existsSync(place)) return false;
      const overrides = (await launchctl(['print-disabled', domain])) ?? '';
      return !['disabled', 'true'].some((word) => overrides.includes(`"${label}" => ${word}`));
    },
    async write(command) {
      writeEntryFile(place, formatLaunchAgent(label, part, command));
      await launchctl(['enable', service]);
    },
    remove: async () => rmSync(place, { force: true }),
    // launchd keeps the command that it has loaded, so an agent that has ended is unloaded before it is loaded again.
    async start() {
      if (/^\s*state = running$/m.test((await launchctl(['print', service])) ?? '')) return true;
      await launchctl(['bootout', service]);
      return (await launchctl(['bootstrap', domain, place])) !== null;
    },
    async findProblem() {
      if (part === 'app' || (await launchctl(['print', service])) !== null) return null;
      return (
        'launchd has not loaded the agent. It does so only while you are logged in at the screen, and only if ' +
        'Login Items in System Settings allows it in the background.'
      );
    },
  };
}
