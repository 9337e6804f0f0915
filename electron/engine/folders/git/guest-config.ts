import type { Checkout } from './checkout.ts';
import type { Settings } from './settings.ts';

/**
 * The settings that are copied: the user's identity, and what affects `git status`. None names a program or an address.
 */
const COPIED = new RegExp(
  `^(${[
    'core\\.(autocrlf|eol|safecrlf|filemode|symlinks|checkroundtripencoding)',
    'status\\.(showuntrackedfiles|renames|renamelimit)',
    'diff\\.(renames|renamelimit|ignoresubmodules)',
    'user\\.(name|email)',
    'submodule\\..+\\.ignore',
    'remote\\.[^:@]+\\.fetch',
    'branch\\..+\\.merge',
  ].join('|')})$`,
);
const OF_SPARSE_CHECKOUT = /^core\.sparsecheckout(cone)?$/;

const OURS: [string, string][] = [
  ['core.fsync', 'all'],
  ['core.excludesFile', '.git/guesthouse/ignore'],
  ['core.attributesFile', '.git/guesthouse/attributes'],
  ['gc.auto', '0'],
  ['maintenance.auto', 'false'],
  ['submodule.active', '.'],
];

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}

function commandLine(argv: readonly string[]): string {
  return argv.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
}

/** Builds a post-index-change hook that runs a command whenever git has written files. */
export function guestHook(argv: readonly string[]): string {
  return `#!/bin/sh\n[ "$1" = 0 ] || exec ${commandLine(argv)}\n`;
}

/**
 * Builds the config file of a copy's repository. `filter` is the command that stands in for each of the user's filters.
 */
export function guestConfig({ prefix, isPartial }: Checkout, settings: Settings, filter: readonly string[]): string {
  const remotes = ['.', ...settings.namesIn('remote').filter((name) => !/[:@]/.test(name))];
  // A remote's name, or a branch's remote, can also be an address, with a password in it.
  const isWanted = ([name, value]: readonly [string, string]): boolean =>
    COPIED.test(name) ||
    (!prefix && OF_SPARSE_CHECKOUT.test(name)) ||
    (/^branch\..+\.remote$/.test(name) && remotes.includes(value));
  const command = commandLine(filter);
  const entries: (readonly [string, string])[] = [
    ...settings.entries.filter(isWanted),
    ...OURS,
    ...settings.filters.map(({ name }) => [`filter.${name}.process`, command] as const),
    // Without a promisor remote, git would treat the objects that the user's partial clone lacks as corruption.
    ...(isPartial ? [['remote.host.promisor', 'true'] as const] : []),
  ];
  return entries
    .map(([name, value]) => {
      const [, section, subsection, key] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/.exec(name) ?? [];
      return `[${section}${subsection === undefined ? '' : ` ${quoted(subsection)}`}]\n${key} = ${quoted(value)}\n`;
    })
    .join('');
}
