import { unescape as percentDecode } from 'node:querystring';
import type { SecretMatch } from './finding.ts';

const KIND = 'an address with a password';

/** Matches `scheme://user:password@host`. People leave an "@" in a password unescaped, so the last "@" counts. */
const IN_AUTHORITY = /:\/\/([\w.%+@-]{0,100}):([^\s/"'`\\<>]{4,200})@([\w.-]{1,200}|\[[\da-f:]+\])/gi;
/** Matches `scheme://host/path?password=...`, as JDBC writes it. */
const IN_QUERY = /:\/\/([\w.-]{1,200})[^\s"'`<>]{0,300}?[?&;]password=([^\s"'`\\<>&;]{4,200})/gi;
/** These match the fields of `Server=host;...;Password=...` in any order, as ODBC and .NET write it. */
const PASSWORD_FIELD = /(?:password|pwd) ?= ?([^\s"'`\\<>;]{4,200})/gi;
const HOST_FIELD = /(?:server|host|data source) ?= ?(?:tcp:)?([\w.-]{1,200})[^;]{0,30}(?:;|$)/i;
const MAX_FIELDS_LENGTH = 300;

/** Matches a variable, a format field, a regular expression, or characters that were blanked out. */
const NOT_LITERAL = /\{.*\}|\[.*\]|\(.*\)|^[$:#@({[]|\$[A-Z_]{3,}$|^%[a-z]$|%\w+%$|\*\*|\.\.\.|xxx|^(.)\1+$|[^!-~]/i;
/** Examples and throw-away servers build their passwords from these words. */
const STOCK_WORDS = new RegExp(
  `^(?:${[
    'pass(?:word|wd|phrase)?|p[a@4]ssw[o0]rd|pwd?|secret|token|key|auth|api|access|credentials?|login|name|user',
    'my|your|the|a|some|super|very|top|not|no|new|old|here|is|in|encoded|hidden|redacted|strong|secure|change|me',
    'example|sample|dummy|fake|demo|placeholder|default|test(?:ing)?|dev|local|db|app|proxy|admin|root|guest',
    'foo|bar|baz|qux|abc|def|xyz|asdf|hello|world|tiger|postgres|mysql|redis|mongo|docker|basic|oauth|x',
  ].join('|')}|[-_.:!@]|1?2345?6?|123|\\d\\b)+$`,
);
/** Matches this computer, a local service such as "db", or a name that is reserved for examples. */
const LOCAL_OR_EXAMPLE_HOST =
  /^(?:[^.]*|127\..*|0\.0\.0\.0|(?:.*\.)?(?:example|test|invalid|localhost|example\.\w+))\.?$/i;

/** This is longer than any stock password, and short enough that `STOCK_WORDS` cannot take long to fail. */
const MAX_STOCK_LENGTH = 32;

function isRealPassword(spelled: string, user: string, host: string): boolean {
  if (spelled === user || NOT_LITERAL.test(spelled) || /^[A-Z_]+$|^pserver:/.test(spelled)) return false;
  const password = percentDecode(spelled);
  const kinds = [/[a-z]/, /[A-Z]/, /\d/, /[^\w.-]/].filter((kind) => kind.test(password)).length;
  const isStock = password.length <= MAX_STOCK_LENGTH && STOCK_WORDS.test(password.toLowerCase());
  // People do build real passwords from stock words, but then they add digits.
  if (isStock) return /\d/.test(password) && password.length >= 12 && (kinds >= 3 || !LOCAL_OR_EXAMPLE_HOST.test(host));
  // If the host is local or an example, the password itself must look like a real one.
  if (LOCAL_OR_EXAMPLE_HOST.test(host) && !/\d/.test(password))
    return password.length >= 16 && !/password|secret/i.test(password);
  if (LOCAL_OR_EXAMPLE_HOST.test(host)) return password.length >= 7 && kinds >= 2;
  return password.length >= 6;
}

export function findConnectionPassword(text: string): SecretMatch | null {
  for (const { 1: user = '', 2: password = '', 3: host = '', index } of text.matchAll(IN_AUTHORITY))
    if (isRealPassword(password, user, host)) return { kind: KIND, index };
  let hasField = false;
  for (const { 0: field, 1: password = '', index } of text.matchAll(PASSWORD_FIELD)) {
    const before =
      text
        .slice(Math.max(0, index - MAX_FIELDS_LENGTH), index)
        .split(/[\n"'`<>]/)
        .at(-1) ?? '';
    const after = text.slice(index + field.length, index + MAX_FIELDS_LENGTH).split(/[\n"'`<>]/, 1)[0] ?? '';
    const host =
      HOST_FIELD.exec(/; ?$/.test(before) ? before : '') ?? HOST_FIELD.exec(after.startsWith(';') ? after : '');
    if (host && isRealPassword(password, '', host[1] ?? '')) return { kind: KIND, index };
    hasField = true;
  }
  if (!hasField) return null;
  for (const { 1: host = '', 2: password = '', index } of text.matchAll(IN_QUERY))
    if (isRealPassword(password, '', host)) return { kind: KIND, index };
  return null;
}
