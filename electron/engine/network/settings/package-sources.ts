import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { getCACertificates } from 'node:tls';
import { promisify } from 'node:util';
import { findProgram } from '../../base/child-process.ts';
import { getPort, parseHttpUrl } from '../../base/urls.ts';
import { canonicalHost } from '../../gate/verdict/hosts.ts';
import type { GuestNetwork } from '../../sandbox/sandbox.ts';
import { MirrorScreen } from './mirrors/address.ts';
import { readCargoSettings } from './mirrors/cargo.ts';
import { readGoSettings } from './mirrors/go.ts';
import type { HostAccount } from './mirrors/host-account.ts';
import { readMavenSettings } from './mirrors/maven.ts';
import { buildNpmRegistryVariables, buildPipIndexVariables } from './mirrors/variables.ts';

export interface HostPackageSettings extends GuestNetwork {
  /** The URLs that the host's own package managers fetch from. */
  sources: string[];
  /**
   * The notices that explain why a setting is not passed to the sandbox. Those of npm and pip are apart, since a route
   * can take the place of their settings.
   */
  notices: Record<'npm' | 'pip' | 'others', string[]>;
}

/** Asks one of the host's package managers for a setting. */
export async function askForSetting(
  { home, env }: HostAccount,
  program: string,
  ...args: string[]
): Promise<string | undefined> {
  // The program runs in the home folder, so that no project's own settings apply.
  const options = { cwd: home, env, timeout: 20_000, windowsHide: true };
  // On Windows npm is a batch file, which only the shell can start. The arguments are constants, so they need no
  // escaping.
  const [file, words] =
    process.platform === 'win32' ? ['cmd.exe', ['/d', '/c', program, ...args]] : [findProgram(program, env), args];
  if (!file) return undefined;
  const answer = await promisify(execFile)(file, words, options).catch(() => null);
  return answer?.stdout;
}

/** Returns the certificate authorities that this computer trusts beyond Node's bundled ones, such as a company's. */
function readExtraAuthorities(): string {
  const key = (pem: string): string => pem.replace(/\s/g, '');
  const usual = new Set(getCACertificates('bundled').map(key));
  const own = [...getCACertificates('system'), ...getCACertificates('extra')].filter((pem) => !usual.has(key(pem)));
  return [...new Set(own.map((pem) => `${pem.trim()}\n`))].join('');
}

/** Reads the user's mirrors, and leaves every credential out. */
export async function readPackageSettings(account: HostAccount): Promise<HostPackageSettings> {
  const npm = new MirrorScreen('npm', 'give it a credential route for npm');
  const pip = new MirrorScreen('pip', 'give it a credential route for pip');
  const [go, cargo, maven] = [new MirrorScreen('Go'), new MirrorScreen('Cargo'), new MirrorScreen('Maven')];
  const { npm_config_registry, PIP_INDEX_URL } = account.env;
  const [npmSetting, pipSetting, goVariables, cargoFile, mavenFile] = await Promise.all([
    parseHttpUrl(npm_config_registry)?.href ?? askForSetting(account, 'npm', 'config', 'get', 'registry'),
    parseHttpUrl(PIP_INDEX_URL)?.href ??
      askForSetting(account, 'python3', '-m', 'pip', 'config', 'get', 'global.index-url'),
    readGoSettings(account, go),
    readCargoSettings(account, cargo),
    readMavenSettings(account, maven),
  ]);
  const [registry, index] = [npm.admit(npmSetting), pip.admit(pipSetting)];
  return {
    sources: [npm, pip, go, cargo, maven].flatMap(({ sources }) => sources),
    variables: {
      ...(registry && buildNpmRegistryVariables(registry)),
      ...(index && buildPipIndexVariables(index)),
      ...goVariables,
    },
    files: { 'cargo.toml': cargoFile, 'maven.xml': mavenFile },
    authorities: readExtraAuthorities(),
    notices: { npm: npm.notices, pip: pip.notices, others: [go, cargo, maven].flatMap(({ notices }) => notices) },
  };
}

let cachedSettings: Promise<HostPackageSettings> | undefined;

/**
 * Returns what a guest needs to fetch packages as this computer does. The settings are read once per engine process.
 */
export function getHostPackageSettings(): Promise<HostPackageSettings> {
  cachedSettings ??= readPackageSettings({ home: homedir(), env: process.env, platform: process.platform });
  return cachedSettings;
}

/** Converts URLs to a sorted list of distinct `host:port` strings. */
export function toEndpoints(addresses: readonly string[]): string[] {
  const endpoints = addresses.flatMap((address) => {
    const url = parseHttpUrl(address);
    const host = url && canonicalHost(url.hostname);
    return url && host ? [`${host}:${getPort(url)}`] : [];
  });
  return [...new Set(endpoints)].sort();
}
