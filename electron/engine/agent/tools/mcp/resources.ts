import { type CallToolResult, type Client, ProtocolError, type RequestOptions } from '@modelcontextprotocol/client';
import * as z from 'zod';
import { LIMITS } from '../../../../protocol/limits.ts';
import { isObject } from '../../../base/json.ts';
import { sanitizeText } from './schema.ts';

const MAX_DESCRIPTION_LENGTH = 300;
const MAX_PAGES = 100;
/** This leaves room for a heading within a tool's result. */
const PART_LENGTH = LIMITS.toolResult - 3000;

export type ResourceRequest = 'list' | 'read';

const offset = { type: 'integer', description: 'Where to go on, as the last result said.' };

/**
 * A server with resources gets these two tools beside its own. So reading a resource passes the gate, the rules and the
 * audit log exactly as the server's other calls do.
 */
export const RESOURCE_TOOLS: readonly { request: ResourceRequest; name: string; [field: string]: unknown }[] = [
  {
    request: 'list',
    name: 'list_resources',
    description: "Lists this server's resources, such as documents and records, and its templates for their URIs.",
    inputSchema: {
      type: 'object',
      properties: {
        filter: { type: 'string', description: 'Lists only the entries with all of these words.' },
        offset,
      },
    },
  },
  {
    request: 'read',
    name: 'read_resource',
    description: "Reads one of this server's resources, by a URI from its list, a template or a link in a result.",
    inputSchema: { type: 'object', properties: { uri: { type: 'string' }, offset }, required: ['uri'] },
  },
];

const Offset = z.number().int().min(0).nullish();
const ListArguments = z.object({ filter: z.string().nullish(), offset: Offset });
const ReadArguments = z.object({ uri: z.string().min(1), offset: Offset });
const Page = z.looseObject({ nextCursor: z.string().nullish() });

/** Fetches the entries of a paged list. They are not validated, since the SDK would reject a list over one odd entry. */
export async function listAll(
  client: Client,
  [method, field]: [method: string, field: string],
  most: number,
  options: RequestOptions,
): Promise<unknown[]> {
  let listed: unknown[] = [];
  for (let pages = 0, cursor: string | null | undefined; ; ) {
    const page = await client.request({ method, params: cursor ? { cursor } : {} }, Page, options);
    listed = listed.concat(
      z
        .array(z.unknown())
        .parse(page[field])
        .slice(0, most + 1),
    );
    cursor = page.nextCursor;
    if (!cursor || ++pages === MAX_PAGES || listed.length > most) return listed;
  }
}

function describeEntry(entry: unknown): string[] {
  const { uri, uriTemplate, name, mimeType, description } = isObject(entry) ? entry : {};
  const address = typeof uriTemplate === 'string' ? `Template: ${uriTemplate}` : uri;
  if (typeof address !== 'string') return [];
  const details = [name, mimeType, description].filter((text) => typeof text === 'string');
  return [
    [address, ...details.map((text) => sanitizeText(text, MAX_DESCRIPTION_LENGTH))].join(' | ').replace(/\s+/g, ' '),
  ];
}

/** Returns as much of a text as one result holds, and says how to get the rest. */
function takePart(text: string, start: number): CallToolResult['content'][number] {
  let part = text.slice(start, start + PART_LENGTH);
  while (Buffer.byteLength(part) > PART_LENGTH) part = part.slice(0, part.length * 0.8);
  const end = start + part.length;
  const rest = end < text.length ? `\n[${text.length - end} characters follow. Call again with offset ${end}.]` : '';
  return { type: 'text', text: part.toWellFormed() + rest };
}

async function listResources(client: Client, filter: string, options: RequestOptions): Promise<string> {
  const most = 10_000;
  const resources = await listAll(client, ['resources/list', 'resources'], most, options);
  // Many servers have resources, and do not know the request for templates.
  const templates = await listAll(client, ['resources/templates/list', 'resourceTemplates'], most, options).catch(
    (error) => (error instanceof ProtocolError ? [] : Promise.reject(error)),
  );
  const words = filter.toLowerCase().split(/\s+/);
  const lines = [...templates, ...resources]
    .flatMap(describeEntry)
    .filter((line) => words.every((word) => line.toLowerCase().includes(word)));
  const cut = resources.length > most ? [`[Only the first ${resources.length} resources were read.]`] : [];
  return [...cut, ...(lines.length > 0 ? lines : [filter ? 'No resource matches.' : 'It lists no resources.'])].join(
    '\n',
  );
}

/**
 * Answers a call of one of `RESOURCE_TOOLS`. A URI is only ever sent to the server, and never opened here. Text is
 * redacted before it is cut, so that a secret cannot be read in two halves.
 */
export async function requestResources(
  client: Client,
  request: ResourceRequest,
  args: unknown,
  redact: (text: string) => string,
  options: RequestOptions,
): Promise<CallToolResult> {
  const { data, error } = (request === 'list' ? ListArguments : ReadArguments).safeParse(args);
  if (error)
    return {
      isError: true,
      content: [{ type: 'text', text: `The arguments are not valid. ${z.prettifyError(error)}` }],
    };
  const start = data.offset ?? 0;
  if (!('uri' in data))
    return { content: [takePart(redact(await listResources(client, data.filter ?? '', options)), start)] };
  const { contents } = await client.request({ method: 'resources/read', params: { uri: data.uri } }, options);
  const texts = contents.flatMap((part) => ('text' in part ? `[${part.uri}]\n${part.text}` : []));
  const binaries = contents.filter((part) => !('text' in part) && start === 0);
  return {
    content: [
      ...(texts.length > 0 ? [takePart(redact(texts.join('\n')), start)] : []),
      ...binaries.map((resource) => ({ type: 'resource' as const, resource })),
    ],
  };
}
