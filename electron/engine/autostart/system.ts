import { homedir } from 'node:os';
import { join, win32 } from 'node:path';
import type { LoginPart } from '../../protocol/autostart.ts';
import { findProgram, tryRunProgram } from '../base/child-process.ts';
import { sha256 } from '../base/hash.ts';
import { createDesktopEntry } from './desktop-entry.ts';
import type { LoginEntry, RunTool } from './entry.ts';
import { createLaunchAgent } from './launchd.ts';
import { createRunKeyEntry } from './run-key.ts';
import { createSystemdEntry } from './systemd.ts';

const TOOL_TIMEOUT_MS = 10_000;

export interface LoginSystem {
  platform: NodeJS.Platform;
  /** A part is missing if this system has no way to start it. */
  entries: Partial<Record<LoginPart, LoginEntry>>;
}

function createTool(program: string): RunTool {
  return (args) => tryRunProgram(program, args, { timeout: TOOL_TIMEOUT_MS, windowsHide: true });
}

/** Returns the entries of one data folder on this computer. Their names hold its hash, so that two never clash. */
export function findLoginSystem(home: string): LoginSystem {
  const { platform, env } = process;
  const name = `guesthouse-${sha256(home).slice(0, 8)}`;
  if (platform === 'darwin') {
    const agent = (part: LoginPart): LoginEntry =>
      createLaunchAgent(homedir(), name, part, createTool('/bin/launchctl'));
    return { platform, entries: { engine: agent('engine'), app: agent('app') } };
  }
  if (platform === 'win32') {
    const reg = createTool(win32.join(env.SystemRoot ?? 'C:\\Windows', 'System32', 'reg.exe'));
    return {
      platform,
      entries: { engine: createRunKeyEntry(`${name}-engine`, reg), app: createRunKeyEntry(name, reg) },
    };
  }
  const config = env.XDG_CONFIG_HOME || join(homedir(), '.config');
  const systemctl = findProgram('systemctl');
  const app = createDesktopEntry(config, name);
  return {
    platform,
    entries: systemctl ? { engine: createSystemdEntry(config, name, createTool(systemctl)), app } : { app },
  };
}
