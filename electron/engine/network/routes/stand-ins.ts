import type { IncomingHttpHeaders } from 'node:http';
import * as z from 'zod';
import { Blocked } from '../guard.ts';

/**
 * An MCP server is given stand-ins (placeholders) instead of its secrets. Its route stores this list, as JSON, as its
 * secret.
 */
export const StandIns = z.array(
  z.object({
    /** The text that the server gets in place of the secret. It needs no escaping anywhere. */
    standIn: z.string(),
    secret: z.string(),
    /** If the secret is part of a URL's path, this is the path before it. */
    after: z.string().optional(),
    /** The header or parameter in which the server's definition had the secret, in lower case. */
    field: z.string().optional(),
  }),
);
export type StandIns = z.infer<typeof StandIns>;

/**
 * Matches the names of fields for credentials. An upstream may store or show other fields, so a secret could be read
 * back.
 */
const FOR_CREDENTIALS =
  /(^|[^a-z])(auth|authorization|authentication|pass|pwd|pat|appid|cookie|session|credentials?)($|[^a-z])|(key|token|secret|password)($|[^a-z])/i;

function fill(text: string, standIns: StandIns, spell = (secret: string): string => secret): string {
  return standIns.reduce((rest, { standIn, secret }) => rest.replaceAll(standIn, () => spell(secret)), text);
}

function fillHeader(value: string, standIns: StandIns): string {
  const [, basic] = /^basic +(\S+)$/i.exec(value) ?? [];
  if (!basic || fill(basic, standIns) !== basic) return fill(value, standIns);
  const pair = Buffer.from(basic, 'base64').toString('latin1');
  const filled = fill(pair, standIns);
  return filled === pair ? value : `Basic ${Buffer.from(filled, 'latin1').toString('base64')}`;
}

/**
 * Replaces the stand-ins in a request with their secrets, but only in places meant for a credential, and never in the
 * body.
 */
export function withSecrets(
  request: { path: string; headers: IncomingHttpHeaders },
  standIns: StandIns,
): { path: string; headers: IncomingHttpHeaders } {
  const filledIn = (name: string, value: string, filled: string): string => {
    const isItsPlace = FOR_CREDENTIALS.test(name) || standIns.some(({ field }) => field === name.toLowerCase());
    if (filled === value || isItsPlace) return filled;
    throw new Blocked('A secret goes only into a header or a parameter that is named for a credential.');
  };
  const headers = Object.entries(request.headers).map(([name, value]) => [
    name,
    typeof value === 'string' ? filledIn(name, value, fillHeader(value, standIns)) : value,
  ]);
  const [, given = '', query] = /^([^?]*)(?:\?(.*))?$/s.exec(request.path) ?? [];
  const inPath = standIns.find(({ standIn, after }) => after !== undefined && given.startsWith(after + standIn));
  const path = inPath ? given.replace(inPath.standIn, () => inPath.secret) : given;
  const parameters = query
    ?.split('&')
    .map((pair) => filledIn(pair.split('=', 1)[0] ?? '', pair, fill(pair, standIns, encodeURIComponent)));
  return { path: parameters ? `${path}?${parameters.join('&')}` : path, headers: Object.fromEntries(headers) };
}
