import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { getCACertificates } from 'node:tls';
import { promisify } from 'node:util';
import { getPort, parseHttpUrl } from '../../base/urls.ts';
import { canonicalHost } from '../../gate/verdict/hosts.ts';
import type { GuestNetwork } from '../../sandbox/sandbox.ts';
import { isLoopback } from '../address-guard.ts';
import { isMadeOfWords } from './words.ts';

export interface HostPackageSettings extends GuestNetwork {
  /** The URLs that the host's own package managers fetch from. */
  sources: string[];
  /** For each package manager, the notices that explain why its setting is not passed to the sandbox. */
  notices: Record<'npm' | 'pip', string[]>;
}

/** Asks one of the host's package managers for a URL setting, and returns the URL without credentials. */
async function readUrlSetting(program: string, ...args: string[]): Promise<string | undefined> {
  // The program runs in the home folder, so that no project's own settings apply.
  const options = { cwd: homedir(), timeout: 20_000, windowsHide: true };
  // On Windows npm is a batch file, which only the shell can start. The arguments are constants, so they need no
  // escaping.
  const [file, words] = process.platform === 'win32' ? ['cmd.exe', ['/d', '/c', program, ...args]] : [program, args];
  const answer = await promisify(execFile)(file, words, options).catch(() => null);
  return withoutCredentials(answer?.stdout);
}

export function withoutCredentials(text: string | undefined): string | undefined {
  const url = parseHttpUrl(text?.trim());
  return url ? url.origin + url.pathname : undefined;
}

/**
 * Whether a path may hold a token: it has a segment that is not made of words, or one that follows a word like "token".
 */
function mayHoldToken({ pathname }: URL): boolean {
  return /\/(auth|token|key|secret|t)\/./i.test(pathname) || !pathname.split('/').every(isMadeOfWords);
}

/**
 * Drops a URL that the guest must not get: one with a token in its path, or a loopback URL, which the guest would take
 * for its own.
 */
export function keepIfSafeForGuest(address: string | undefined): string | undefined {
  const url = URL.parse(address ?? '');
  return url && !isLoopback(url.hostname) && !mayHoldToken(url) ? address : undefined;
}

function describeDroppedSetting(manager: 'npm' | 'pip', address: string | undefined): string[] {
  const url = URL.parse(address ?? '');
  if (!url || isLoopback(url.hostname) || !mayHoldToken(url)) return [];
  return [
    `Your ${manager} setting for ${url.host} is not used in the sandbox, because its path may hold a token. ` +
      `To use that registry there, give it a credential route for ${manager}.`,
  ];
}

/** Returns the certificate authorities that this computer trusts beyond Node's bundled ones, such as a company's. */
function readExtraAuthorities(): string {
  const key = (pem: string): string => pem.replace(/\s/g, '');
  const usual = new Set(getCACertificates('bundled').map(key));
  const own = [...getCACertificates('system'), ...getCACertificates('extra')].filter((pem) => !usual.has(key(pem)));
  return [...new Set(own.map((pem) => `${pem.trim()}\n`))].join('');
}

async function readSettings(): Promise<HostPackageSettings> {
  const [npm, pip] = await Promise.all([
    withoutCredentials(process.env.npm_config_registry) ?? readUrlSetting('npm', 'config', 'get', 'registry'),
    withoutCredentials(process.env.PIP_INDEX_URL) ??
      readUrlSetting('python3', '-m', 'pip', 'config', 'get', 'global.index-url'),
  ]);
  const [forNpm, forPip] = [npm, pip].map(keepIfSafeForGuest);
  return {
    sources: [forNpm, forPip].filter((address) => address !== undefined),
    variables: { ...(forNpm && { npm_config_registry: forNpm }), ...(forPip && { PIP_INDEX_URL: forPip }) },
    authorities: readExtraAuthorities(),
    notices: { npm: describeDroppedSetting('npm', npm), pip: describeDroppedSetting('pip', pip) },
  };
}

let cachedSettings: Promise<HostPackageSettings> | undefined;

/**
 * Returns what a guest needs to fetch packages as this computer does. The settings are read once per engine process.
 */
export function getHostPackageSettings(): Promise<HostPackageSettings> {
  cachedSettings ??= readSettings();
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
