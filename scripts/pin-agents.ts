import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import pLimit from 'p-limit';
import { formatPin, type PinGroup, type StoredPins } from '../electron/engine/agent/acp/programs/pins.ts';
import { RegistryClient } from '../electron/engine/agent/acp/programs/registry-client.ts';
import { NEVER_ABORTED } from '../electron/engine/base/abort.ts';
import { readNpmSettings } from '../electron/engine/network/settings/npm-settings.ts';
import { VENDOR_AGENTS, type VendorAgent } from '../electron/protocol/agents.ts';

// Writes pins.json anew. Run "node scripts/pin-agents.ts" after a version in VENDOR_AGENTS has changed. npm resolves the
// dependencies, and each package is downloaded to learn its size. Nothing is unpacked or run.

const PINS_FILE = join(import.meta.dirname, '../electron/engine/agent/acp/programs/pins.json');

/** This build needs AVX2, which an emulated guest lacks. The baseline build runs on every guest. */
const LEFT_OUT = ['opencode-linux-x64'];
/**
 * No install script is run. Gemini CLI works without the first two packages, and a link does what opencode's script would.
 */
const KNOWN_INSTALL_SCRIPTS = ['@github/keytar', 'node-pty', 'opencode-ai'];

interface LockedPackage {
  /** This is given only where the package is installed under another name. */
  name?: string;
  version: string;
  integrity: string;
  inBundle?: boolean;
  hasInstallScript?: boolean;
  bin?: Record<string, string>;
  os?: string[];
  cpu?: string[];
  libc?: string[];
}

function resolveTree(agent: VendorAgent): [string, LockedPackage][] {
  const cwd = mkdtempSync(join(tmpdir(), 'guesthouse-pins-'));
  try {
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ dependencies: { [agent.package]: agent.version } }));
    execFileSync('npm', ['install', '--package-lock-only', '--ignore-scripts', '--no-audit'], { cwd });
    const { packages } = JSON.parse(readFileSync(join(cwd, 'package-lock.json'), 'utf8'));
    return Object.entries<LockedPackage>(packages).filter(([path, { inBundle }]) => path && !inBundle);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** Returns null for a package that no guest needs. */
function chooseGroup({ os, cpu, libc }: LockedPackage): 'common' | 'amd64' | 'arm64' | null {
  const allows = (list: string[] | undefined, value: string): boolean =>
    !list || list.includes(value) || (list.every((item) => item.startsWith('!')) && !list.includes(`!${value}`));
  if (!allows(os, 'linux') || !allows(libc, 'glibc')) return null;
  if (allows(cpu, 'x64')) return allows(cpu, 'arm64') ? 'common' : 'amd64';
  return allows(cpu, 'arm64') ? 'arm64' : null;
}

async function measure(registry: RegistryClient, name: string, { version, integrity }: LockedPackage): Promise<number> {
  const hash = createHash('sha512');
  let bytes = 0;
  for await (const chunk of await registry.open({ name, version })) {
    hash.update(chunk);
    bytes += chunk.length;
  }
  if (`sha512-${hash.digest('base64')}` !== integrity) throw new Error(`${name} does not match its SHA-512 hash.`);
  return bytes;
}

async function pinAgent(registry: RegistryClient, agent: VendorAgent): Promise<StoredPins> {
  const createGroup = (): PinGroup => ({ packages: {}, links: {} });
  const pins = { common: createGroup(), amd64: createGroup(), arm64: createGroup() };
  const wanted = resolveTree(agent).flatMap(([path, locked]) => {
    const name = locked.name ?? path.replace(/.*node_modules\//, '');
    const group = chooseGroup(locked);
    // Some packages for musl say so only in their names.
    if (!group || LEFT_OUT.includes(name) || name.endsWith('-musl')) return [];
    if (locked.hasInstallScript && !KNOWN_INSTALL_SCRIPTS.includes(name))
      throw new Error(`${name} has an install script. Check that the agent works without it, and list it as known.`);
    return [{ folder: path.replace('node_modules/', ''), name, locked, group: pins[group] }];
  });
  const sizes = await pLimit(6).map(wanted, ({ name, locked }) => measure(registry, name, locked));
  for (const [index, { folder, name, locked, group }] of wanted.entries()) {
    group.packages[folder] = formatPin({ ...locked, name, bytes: sizes[index] ?? 0 });
    if (folder.includes('node_modules/')) continue;
    for (const [command, file] of Object.entries(locked.bin ?? {}))
      group.links[`.bin/${command}`] = posix.join(folder, file);
    if (name.startsWith('opencode-linux-')) group.links['opencode-ai/bin/opencode.exe'] = `${folder}/bin/opencode`;
  }
  return pins;
}

const settings = await readNpmSettings({ home: homedir(), env: process.env, platform: process.platform });
using registry = new RegistryClient(settings, undefined, NEVER_ABORTED);
const all: Record<string, StoredPins> = {};
for (const [name, agent] of Object.entries(VENDOR_AGENTS)) {
  console.log(`Pinning ${agent.package}@${agent.version}`);
  all[name] = await pinAgent(registry, agent);
}
writeFileSync(PINS_FILE, `${JSON.stringify(all, null, 2)}\n`);
