import { shellQuote } from '../../../base/shell-quote.ts';
import type { Checkout } from '../host/checkout.ts';
import type { GitConfig } from '../host/config.ts';

/**
 * The settings that are copied: the user's identity, and what affects `git status`. None names a program or an address.
 */
const COPIED_SETTINGS = new RegExp(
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
const SPARSE_CHECKOUT_SETTINGS = /^core\.sparsecheckout(cone)?$/;

const FIXED_SETTINGS: [string, string][] = [
  ['core.fsync', 'all'],
  ['core.excludesFile', '.git/guesthouse/ignore'],
  ['core.attributesFile', '.git/guesthouse/attributes'],
  ['gc.auto', '0'],
  ['maintenance.auto', 'false'],
  ['submodule.active', '.'],
];

function quoteValue(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}

function commandLine(argv: readonly string[]): string {
  return argv.map(shellQuote).join(' ');
}

/** Builds a post-index-change hook that runs a command whenever git has written files. */
export function buildGuestHook(argv: readonly string[]): string {
  return `#!/bin/sh\n[ "$1" = 0 ] || exec ${commandLine(argv)}\n`;
}

/**
 * Builds the config file of a copy's repository. `filter` is the command that stands in for each of the user's filters.
 */
export function buildGuestConfig(
  { prefix, isPartial }: Checkout,
  settings: GitConfig,
  filter: readonly string[],
): string {
  const remotes = ['.', ...settings.subsections('remote').filter((name) => !/[:@]/.test(name))];
  // A remote's name, or a branch's remote, can also be an address, with a password in it.
  const isWanted = ([name, value]: readonly [string, string]): boolean =>
    COPIED_SETTINGS.test(name) ||
    (!prefix && SPARSE_CHECKOUT_SETTINGS.test(name)) ||
    (/^branch\..+\.remote$/.test(name) && remotes.includes(value));
  const command = commandLine(filter);
  const entries: (readonly [string, string])[] = [
    ...settings.entries.filter(isWanted),
    ...FIXED_SETTINGS,
    ...settings.filters.map(({ name }) => [`filter.${name}.process`, command] as const),
    // Without a promisor remote, git would treat the objects that the user's partial clone lacks as corruption.
    ...(isPartial ? [['remote.host.promisor', 'true'] as const] : []),
  ];
  return entries
    .map(([name, value]) => {
      const [, section, subsection, key] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/.exec(name) ?? [];
      return `[${section}${subsection === undefined ? '' : ` ${quoteValue(subsection)}`}]\n${key} = ${quoteValue(value)}\n`;
    })
    .join('');
}
