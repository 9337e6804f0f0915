import type { CallToolResult } from '@modelcontextprotocol/client';
import { formatBytes } from '../../../../protocol/format.ts';
import { MCP_LIMITS } from '../../../../protocol/mcp.ts';
import type { ActionOutcome } from '../../../gate/gate.ts';
import type { Picture } from '../../../store/tables/pictures.ts';
import { readJpegSize } from '../../llm/picture-header.ts';
import { OutputCapture } from '../capture.ts';
import { isTooDeep } from '../validate.ts';

/** Anthropic refuses larger pictures. */
const MAX_SIDE_PIXELS = 8000;

function readWebpSize(bytes: Buffer): number[] {
  const kind = bytes.toString('latin1', 12, 16);
  if (kind === 'VP8X') return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  if (kind === 'VP8L') return [0, 14].map((shift) => ((bytes.readUInt32LE(21) >>> shift) & 0x3fff) + 1);
  return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
}

const FORMATS: [Picture['mediaType'], RegExp, (bytes: Buffer) => number[]][] = [
  ['image/png', /^\x89PNG\r\n.{6}IHDR/s, (bytes) => [bytes.readUInt32BE(16), bytes.readUInt32BE(20)]],
  ['image/jpeg', /^\xff\xd8\xff/, (bytes) => readJpegSize(bytes) ?? [0]],
  ['image/gif', /^GIF8[79]a/, (bytes) => [bytes.readUInt16LE(6), bytes.readUInt16LE(8)]],
  ['image/webp', /^RIFF.{4}WEBPVP8/s, readWebpSize],
];

/**
 * Returns the picture, or why it is left out. A picture goes with every later request, so a bad one would break them
 * all.
 */
function decodePicture(base64: string): Picture | string {
  const bytes = Buffer.from(base64, 'base64');
  if (bytes.length > MCP_LIMITS.picture) return `it is larger than ${formatBytes(MCP_LIMITS.picture)}`;
  const format = FORMATS.find(([, start]) => start.test(bytes.toString('latin1', 0, 16)));
  if (!format) return 'it is not a PNG, JPEG, GIF or WebP image';
  try {
    const fits = format[2](bytes).every((side) => side > 0 && side <= MAX_SIDE_PIXELS);
    return fits ? { mediaType: format[0], bytes } : `its sides are not from 1 to ${MAX_SIDE_PIXELS} pixels`;
  } catch {
    return 'it is cut short';
  }
}

export function truncateResult(text: string): string {
  const capture = new OutputCapture();
  capture.add(Buffer.from(text));
  return capture.text;
}

/** Validates and bounds a tool's result. Links in the result are never followed. */
export function toOutcome(result: CallToolResult, redact: (text: string) => string): ActionOutcome {
  const pictures: Picture[] = [];
  const show = (base64: string): string => {
    const picture =
      pictures.length < MCP_LIMITS.pictures ? decodePicture(base64) : `${MCP_LIMITS.pictures} is the most`;
    return typeof picture === 'string' ? `[An image is left out: ${picture}.]` : `[Image ${pictures.push(picture)}]`;
  };
  const lines = result.content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'image') return show(part.data);
    if (part.type === 'resource_link') return `[Link to ${part.name}: ${part.uri}]`;
    if (part.type !== 'resource') return `[Content of the type ${part.type} is left out.]`;
    const { resource } = part;
    if ('text' in resource) return `[${resource.uri}]\n${resource.text}`;
    return resource.mimeType?.startsWith('image/')
      ? show(resource.blob)
      : `[${resource.uri} is binary, and is left out.]`;
  });
  const { structuredContent: data } = result;
  if (data !== undefined && !isTooDeep(data) && !result.content.some(({ type }) => type === 'text'))
    lines.push(JSON.stringify(data));
  const text = truncateResult(redact(lines.join('\n')));
  return { state: result.isError ? 'failed' : 'done', output: text.trim() ? text : '[The result is empty.]', pictures };
}
