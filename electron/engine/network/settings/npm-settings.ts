import { join } from 'node:path';
import { readTextOr } from '../../base/files.ts';
import { parseHttpUrl } from '../../base/urls.ts';
import type { HostAccount } from './mirrors/host-account.ts';
import { askForSetting } from './package-sources.ts';

/** The user's npm settings by key, for the engine's own downloads. They hold tokens, so no sandbox is given them. */
export type NpmSettings = ReadonlyMap<string, string>;

/** Reads the lines `key=value` of an .npmrc, in which `${NAME}` stands for an environment variable. */
function parseNpmrc(text: string, env: NodeJS.ProcessEnv): Map<string, string> {
  const expanded = text.replace(/\$\{(\w+)\??\}/g, (_, name: string) => env[name] ?? '');
  const lines = expanded.matchAll(/^[ \t]*([^#;=\s]+)[ \t]*=[ \t]*(?:"(.*)"|'(.*)'|([^#;\s]*))/gm);
  return new Map([...lines].map(([, key = '', double, single, bare]) => [key, double ?? single ?? bare ?? '']));
}

/** This works without npm, which is asked only if neither a variable nor the user's .npmrc names a registry. */
export async function readNpmSettings(account: HostAccount): Promise<NpmSettings> {
  const { home, env } = account;
  const readVariable = (key: string): string | undefined =>
    env[`npm_config_${key}`] || env[`NPM_CONFIG_${key.toUpperCase()}`];
  const settings = parseNpmrc(await readTextOr(readVariable('userconfig') ?? join(home, '.npmrc'), ''), env);
  const registry =
    readVariable('registry') ||
    settings.get('registry') ||
    parseHttpUrl((await askForSetting(account, 'npm', 'config', 'get', 'registry'))?.trim())?.href;
  return registry ? settings.set('registry', registry) : settings;
}

/** Returns the address of the registry that is set for a package's scope, or else for all packages. */
export function findRegistry(settings: NpmSettings, name: string): string | undefined {
  return (name.startsWith('@') && settings.get(`${name.split('/')[0]}:registry`)) || settings.get('registry');
}

/** Returns the Authorization header for the longest start of this address that has a credential. */
export function findAuthorization(settings: NpmSettings, { host, pathname }: URL): string | undefined {
  for (let place = `//${host}${pathname}`; place.length > 2; place = place.replace(/(\/|[^/]+)$/, '')) {
    const read = (key: string): string | undefined => settings.get(`${place}:${key}`);
    if (read('_authToken')) return `Bearer ${read('_authToken')}`;
    if (read('_auth')) return `Basic ${read('_auth')}`;
    const password = Buffer.from(read('_password') ?? '', 'base64').toString();
    if (password) return `Basic ${Buffer.from(`${read('username')}:${password}`).toString('base64')}`;
  }
  return undefined;
}
