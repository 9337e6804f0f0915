import { rules } from '@secretlint/secretlint-rule-preset-recommend';
import type { SecretMatch } from './finding.ts';

/**
 * These secretlint rules are not used. Guesthouse's own rules for keys and URLs know more spellings and raise fewer
 * false alarms, and a comment that silences a linter is not a decision to send a secret to a model.
 */
const UNUSED_RULES = ['privatekey', 'gcp', 'basicauth', 'database-connection-string', 'filter-comments'];
const KINDS: Record<string, string> = {
  ...{ aws: 'an AWS key', npm: 'an npm token', openai: 'an OpenAI key', anthropic: 'an Anthropic key' },
  ...{ github: 'a GitHub token', gitlab: 'a GitLab token', huggingface: 'a Hugging Face token' },
  ...{ sendgrid: 'a SendGrid key', '1password': 'a 1Password token', 'hashicorp-vault': 'a Vault token' },
};

/** These token formats are missing from secretlint, or known to it at only one length. */
const EXTRA_TOKEN_FORMATS: [kind: string, form: RegExp][] = [
  // In a signed URL, the key's id is meant to be public.
  ['an AWS key', /(?<!(?:Credential|AWSAccessKeyId)(?:=| {3})|[\w+/])AKIA[A-Z0-9]{16}(?![\w+/])/g],
  ['an Anthropic key', /\bsk-ant-[a-z]+\d\d-[\w-]{40,}/g],
  ['an OpenAI key', /\bsk-(?:proj|svcacct|admin)-[\w-]{40,}/g],
  ['an OpenRouter key', /\bsk-or-v1-[\da-f]{64}/g],
  ['a GitHub token', /\bgithub_pat_\w{50,}/g],
  ['a Google key', /\bGOCSPX-[\w-]{28}|\bya29\.[\w-]{60,}/g],
  ['a PyPI token', /\bpypi-AgE[\w-]{50,}/g],
  ['a DigitalOcean token', /\bdo[por]_v1_[\da-f]{64}/g],
  // The excluded key is that of Azure's emulator, which is the same for everyone.
  ['an Azure key', /\b(?:Account|SharedAccess)Key=(?!Eby8vdM02x)[A-Za-z\d+/]{43,86}=/g],
  ['a registry token', /(?:_authToken=|npmAuthToken: ["']?)(?=\S*\d)[\w+/=.-]{30,}/g],
];
const GOOGLE_KEY = /\bAIza[\w-]{35}(?![\w-])/g;
/** A web page or an app shows its Firebase or Maps key to every visitor, so that key is no secret. */
const PUBLIC_GOOGLE_KEY = /firebase|authDomain|mobilesdk_app_id|GOOGLE_APP_ID|maps\.google/i;

const PLACEHOLDER = /x{6}|0{12}|_{4}|example|your[-_]|placeholder|redacted|[-_]here\b/i;
/** An identifier such as npm_package_dependencies_of_some_tool sometimes has the length of a token. */
const IDENTIFIER = /^[a-z]+(?:[-_][A-Za-z]+\d{0,2}){3,}$/;

/** In source code, a URL or a coloured log, a token can directly follow one of these escapes. */
const ESCAPE = /\\[nrt]|%[\dA-F]{2}|\[[\d;]{1,20}m/g;

const MIN_TOKEN_LENGTH = 20;
/** A longer word is encoded data, in which any short prefix turns up by chance. */
const MAX_TOKEN_LENGTH = 4096;
/** This many characters before a word are kept for context, such as `aws_secret_access_key = "`. */
const CONTEXT_LENGTH = 48;
const IS_WORD_CHARACTER = Uint8Array.from({ length: 256 }, (_, code) =>
  Number(/[\w+/=.-]/.test(String.fromCharCode(code))),
);

type Range = readonly [start: number, end: number];
type Context = Parameters<(typeof rules)[number]['create']>[0];

/** The rules are called directly, since secretlint's own runner sets all of them up again for each file. */
const SECRETLINT_FINDERS = rules.flatMap((rule) => {
  const name = rule.meta.id.replace('@secretlint/secretlint-rule-', '');
  if (UNUSED_RULES.includes(name)) return [];
  const kind = KINDS[name] ?? `a ${name.charAt(0).toUpperCase()}${name.slice(1)} token`;
  const reported: Range[] = [];
  const context = { createTranslator: () => () => '', report: ({ range }: { range: Range }) => reported.push(range) };
  const { file } = rule.create(context as unknown as Context, {});
  const find = (content: string): Range[] => {
    file?.({ content } as Parameters<NonNullable<typeof file>>[0]);
    return reported.splice(0);
  };
  return { kind, find };
});

function findRanges(form: RegExp, text: string): Range[] {
  return Array.from(text.matchAll(form), ({ 0: token, index }) => [index, index + token.length]);
}

/**
 * Finds the ranges around words that are long enough to be tokens. It skips ahead, so most characters are never read.
 */
function findCandidateRanges(text: string): Range[] {
  const ranges: [number, number][] = [];
  for (let at = MIN_TOKEN_LENGTH - 1; at < text.length; at += MIN_TOKEN_LENGTH) {
    if (!IS_WORD_CHARACTER[text.charCodeAt(at)]) continue;
    let start = at;
    while (start > 0 && IS_WORD_CHARACTER[text.charCodeAt(start - 1)]) start--;
    while (at < text.length && IS_WORD_CHARACTER[text.charCodeAt(at)]) at++;
    if (
      at - start < MIN_TOKEN_LENGTH ||
      at - start > MAX_TOKEN_LENGTH ||
      !/\d|[_-][A-Za-z]{20}|[A-Z]{16}/.test(text.slice(start, at))
    )
      continue;
    const last = ranges.at(-1);
    if (last && last[1] >= start - CONTEXT_LENGTH) last[1] = at;
    else ranges.push([Math.max(0, start - CONTEXT_LENGTH), at]);
  }
  return ranges;
}

export function findToken(text: string): SecretMatch | null {
  const candidates = findCandidateRanges(text);
  if (candidates.length === 0) return null;
  const words = candidates
    .map((range) => text.slice(...range))
    .join('\n')
    .replace(ESCAPE, (spelled) => ' '.repeat(spelled.length));
  const googleKeys = findRanges(GOOGLE_KEY, words);
  const found = [
    ...SECRETLINT_FINDERS.map(({ kind, find }) => ({ kind, ranges: find(words) })),
    ...EXTRA_TOKEN_FORMATS.map(([kind, form]) => ({ kind, ranges: findRanges(form, words) })),
    { kind: 'a Google key', ranges: googleKeys.length > 0 && PUBLIC_GOOGLE_KEY.test(text) ? [] : googleKeys },
  ];
  let first: SecretMatch | null = null;
  for (const { kind, ranges } of found) {
    const range = ranges.find((each) => isToken(words.slice(...each)));
    if (range && !(first && first.index <= range[0])) first = { kind, index: range[0] };
  }
  if (!first) return null;
  let { index } = first;
  for (const [start, end] of candidates) {
    if (index <= end - start) return { kind: first.kind, index: start + index };
    index -= end - start + 1;
  }
  return first;
}

function isToken(token: string): boolean {
  return token.length >= MIN_TOKEN_LENGTH && !PLACEHOLDER.test(token) && !IDENTIFIER.test(token);
}
