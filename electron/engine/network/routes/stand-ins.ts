import type { IncomingHttpHeaders } from 'node:http';
import * as z from 'zod';
import { BlockedError } from '../address-guard.ts';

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
const CREDENTIAL_FIELD =
  /(^|[^a-z])(auth|authorization|authentication|pass|pwd|pat|appid|cookie|session|credentials?)($|[^a-z])|(key|token|secret|password)($|[^a-z])/i;

function replaceStandIns(text: string, standIns: StandIns, encode = (secret: string): string => secret): string {
  return standIns.reduce((rest, { standIn, secret }) => rest.replaceAll(standIn, () => encode(secret)), text);
}

function replaceInHeader(value: string, standIns: StandIns): string {
  const [, basic] = /^basic +(\S+)$/i.exec(value) ?? [];
  if (!basic || replaceStandIns(basic, standIns) !== basic) return replaceStandIns(value, standIns);
  const pair = Buffer.from(basic, 'base64').toString('latin1');
  const filled = replaceStandIns(pair, standIns);
  return filled === pair ? value : `Basic ${Buffer.from(filled, 'latin1').toString('base64')}`;
}

/**
 * Replaces the stand-ins in a request with their secrets, but only in places meant for a credential, and never in the
 * body.
 */
export function insertSecrets(
  request: { path: string; headers: IncomingHttpHeaders },
  standIns: StandIns,
): { path: string; headers: IncomingHttpHeaders } {
  const checkField = (name: string, value: string, filled: string): string => {
    const isCredentialField = CREDENTIAL_FIELD.test(name) || standIns.some(({ field }) => field === name.toLowerCase());
    if (filled === value || isCredentialField) return filled;
    throw new BlockedError('A secret goes only into a header or a parameter that is named for a credential.');
  };
  const headers = Object.entries(request.headers).map(([name, value]) => [
    name,
    typeof value === 'string' ? checkField(name, value, replaceInHeader(value, standIns)) : value,
  ]);
  const [, given = '', query] = /^([^?]*)(?:\?(.*))?$/s.exec(request.path) ?? [];
  const inPath = standIns.find(({ standIn, after }) => after !== undefined && given.startsWith(after + standIn));
  const path = inPath ? given.replace(inPath.standIn, () => inPath.secret) : given;
  const parameters = query
    ?.split('&')
    .map((pair) => checkField(pair.split('=', 1)[0] ?? '', pair, replaceStandIns(pair, standIns, encodeURIComponent)));
  return { path: parameters ? `${path}?${parameters.join('&')}` : path, headers: Object.fromEntries(headers) };
}
