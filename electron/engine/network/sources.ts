import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { getCACertificates } from 'node:tls';
import { promisify } from 'node:util';
import { canonicalHost } from '../gate/verdict/hosts.ts';
import type { GuestNetwork } from '../sandbox/sandbox.ts';

export interface HostSettings extends GuestNetwork {
  /** The addresses that the host's own package managers fetch from. */
  sources: string[];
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

/** Some registries put a token in the path, and the guest takes a loopback address for its own. Neither is passed on. */
export function forGuest(address: string | undefined): string | undefined {
  const url = URL.parse(address ?? '');
  const isToken = (part: string): boolean =>
    /^[\w-]{16,}$/.test(part) && /[a-z\d]{16}/i.test(part) && /[A-Z\d]/.test(part);
  const isOwn = /^(localhost|127\.0\.0\.1|\[::1\])$/.test(url?.hostname ?? '');
  return isOwn || url?.pathname.split('/').some(isToken) ? undefined : address;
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
