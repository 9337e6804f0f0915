import { randomText } from './secrets.ts';

/** Makes tokens of the forms that the vendors use, and the files that their programs keep them in. */
export function makeSignIns(seed = ''): {
  tokens: Record<'claude' | 'openai' | 'openaiRefresh' | 'google' | 'googleRefresh', string>;
  files: Record<string, string>;
} {
  const text = (name: string, length: number): string => randomText(seed + name, length);
  const encode = (value: object): string => Buffer.from(JSON.stringify(value)).toString('base64url');
  const claims = { sub: text('user', 30), 'https://api.openai.com/auth': { chatgpt_account_id: text('account', 36) } };
  const tokens = {
    claude: ['sk', 'ant', 'oat01', text('claude', 95)].join('-'),
    openai: [encode({ alg: 'RS256' }), encode(claims), text('signature', 342)].join('.'),
    openaiRefresh: ['rt', text('refresh', 80)].join('_'),
    google: ['ya29', text('google', 200)].join('.'),
    googleRefresh: ['1', '', `0${text('googleRefresh', 99)}`].join('/'),
  };
  const files = {
    '.claude/.credentials.json': { claudeAiOauth: { accessToken: tokens.claude, subscriptionType: 'max' } },
    '.codex/auth.json': { tokens: { access_token: tokens.openai, refresh_token: tokens.openaiRefresh } },
    '.gemini/oauth_creds.json': { access_token: tokens.google, refresh_token: tokens.googleRefresh },
    '.local/share/opencode/auth.json': {
      openai: { type: 'oauth', access: tokens.openai, refresh: tokens.openaiRefresh },
    },
  };
  return {
    tokens,
    files: Object.fromEntries(Object.entries(files).map(([path, value]) => [path, JSON.stringify(value)])),
  };
}

/** A shell command that writes a file below the home folder. */
export function writeHomeFile(path: string, text: string): string {
  return `mkdir -p "$(dirname ~/${path})" && printf %s '${text}' > ~/${path}`;
}
