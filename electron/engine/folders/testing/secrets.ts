import { createHash, generateKeyPairSync } from 'node:crypto';

/** Makes letters and digits that look random but depend only on the seed, so that the source contains no secret. */
export function randomText(seed: string, length: number): string {
  const digest = createHash('shake256', { outputLength: length * 2 })
    .update(seed)
    .digest('base64');
  return `7${digest.replace(/[^A-Za-z0-9]/g, '')}`.slice(0, length);
}

export function githubToken(seed = ''): string {
  return `ghp_${randomText(seed, 36)}`;
}

export function privateKey(): string {
  return String(generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' }));
}
