import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { getCACertificates } from 'node:tls';
import { promisify } from 'node:util';
import { canonicalHost } from '../gate/verdict/hosts.ts';
import type { GuestNetwork } from '../sandbox/sandbox.ts';
import { isLoopback } from './guard.ts';
import { isMadeOfWords } from './words.ts';

export interface HostSettings extends GuestNetwork {
  /** The addresses that the host's own package managers fetch from. */
  sources: string[];
  /** By package manager, why its setting is kept from the sandbox. */
  notices: Record<'npm' | 'pip', string[]>;
}

/** A setting of one of the host's package managers, as an address without its credentials. */
async function addressFrom(program: string, ...args: string[]): Promise<string | undefined> {
  // From the home folder, so that no project's own file has a say.
  const options = { cwd: homedir(), timeout: 20_000, windowsHide: true };
  // On Windows npm is a batch file, which only the shell starts. The words are our own.
  const [file, words] = process.platform === 'win32' ? ['cmd.exe', ['/d', '/c', program, ...args]] : [program, args];
  const answer = await promisify(execFile)(file, words, options).catch(() => null);
  return withoutCredentials(answer?.stdout);
}

export function withoutCredentials(text: string | undefined): string | undefined {
  const url = URL.parse(text?.trim() ?? '');
  return url && ['http:', 'https:'].includes(url.protocol) ? url.origin + url.pathname : undefined;
}

/** Whether a path may hold a token: a part that is no plain name, or any part after one that announces a token. */
function mayHoldToken({ pathname }: URL): boolean {
  return /\/(auth|token|key|secret|t)\/./i.test(pathname) || !pathname.split('/').every(isMadeOfWords);
}

/** Some registries put a token in the path, and the guest takes a loopback address for its own. Neither is passed on. */
export function forGuest(address: string | undefined): string | undefined {
  const url = URL.parse(address ?? '');
  return url && !isLoopback(url.hostname) && !mayHoldToken(url) ? address : undefined;
}

function noticeOf(manager: 'npm' | 'pip', address: string | undefined): string[] {
  const url = URL.parse(address ?? '');
  if (!url || isLoopback(url.hostname) || !mayHoldToken(url)) return [];
  return [
    `Your ${manager} setting for ${url.host} is not used in the sandbox, because its path may hold a token. ` +
      `To use that registry there, give it a credential route for ${manager}.`,
  ];
}

/** The authorities that this computer trusts beyond the usual ones, such as a company's. */
function extraAuthorities(): string {
  const key = (pem: string): string => pem.replace(/\s/g, '');
  const usual = new Set(getCACertificates('bundled').map(key));
  const own = [...getCACertificates('system'), ...getCACertificates('extra')].filter((pem) => !usual.has(key(pem)));
  return [...new Set(own.map((pem) => `${pem.trim()}\n`))].join('');
}

async function read(): Promise<HostSettings> {
  const [npm, pip] = await Promise.all([
    withoutCredentials(process.env.npm_config_registry) ?? addressFrom('npm', 'config', 'get', 'registry'),
    withoutCredentials(process.env.PIP_INDEX_URL) ??
      addressFrom('python3', '-m', 'pip', 'config', 'get', 'global.index-url'),
  ]);
  const [forNpm, forPip] = [npm, pip].map(forGuest);
  return {
    sources: [forNpm, forPip].filter((address) => address !== undefined),
    variables: { ...(forNpm && { npm_config_registry: forNpm }), ...(forPip && { PIP_INDEX_URL: forPip }) },
    authorities: extraAuthorities(),
    notices: { npm: noticeOf('npm', npm), pip: noticeOf('pip', pip) },
  };
}

let known: Promise<HostSettings> | undefined;

/** What a guest needs to fetch packages as this computer does. It is read once for each engine. */
export function hostSettings(): Promise<HostSettings> {
  known ??= read();
  return known;
}

/** Each address as `host:port`, once. */
export function endpointsOf(addresses: readonly string[]): string[] {
  const endpoints = addresses.flatMap((address) => {
    const url = URL.parse(address);
    const host = url && /^https?:$/.test(url.protocol) && canonicalHost(url.hostname);
    return url && host ? [`${host}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`] : [];
  });
  return [...new Set(endpoints)].sort();
}
