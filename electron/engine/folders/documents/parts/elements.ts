import { SaxesParser } from 'saxes';
import { DocumentTooLargeError } from './archive.ts';

const MAX_DEPTH = 256;
/** This bounds the parser's memory, which holds the open tags and whatever it has read since the last tag. */
const MAX_BUFFERED_CHARACTERS = 4 * 1024 * 1024;

/**
 * `name` has no namespace prefix, since each program may choose its own. The keys of `attributes` keep their prefixes.
 */
export interface XmlElement {
  name: string;
  parent: XmlElement | undefined;
  attributes: Record<string, string>;
}

function withoutPrefix(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

export function getAttribute({ attributes }: XmlElement, name: string): string | undefined {
  for (const key in attributes) if (withoutPrefix(key) === name) return attributes[key];
  return undefined;
}

function detectEncoding(start: Buffer): string {
  if (start[0] === 0xff && start[1] === 0xfe) return 'utf-16le';
  return start[0] === 0xfe && start[1] === 0xff ? 'utf-16be' : 'utf-8';
}

/**
 * Visits the elements of an XML stream, and throws if it is not well formed. Entities are never expanded. The contents
 * of a `Fallback` are skipped, because they repeat its sibling for older programs.
 */
export async function visitElements(xml: AsyncIterable<Buffer>, visit: (element: XmlElement) => void): Promise<void> {
  const parser = new SaxesParser({ xmlns: false });
  const open: { element: XmlElement; held: number; isSkipped: boolean }[] = [];
  let lastTagAt = 0;
  parser.on('opentag', ({ name, attributes }) => {
    if (open.length === MAX_DEPTH) throw new DocumentTooLargeError();
    const outer = open.at(-1);
    const element = { name: withoutPrefix(name), parent: outer?.element, attributes };
    const isSkipped = outer?.isSkipped || element.name === 'Fallback';
    open.push({ element, held: (outer?.held ?? 0) + parser.position - lastTagAt, isSkipped });
    lastTagAt = parser.position;
    if (!isSkipped) visit(element);
  });
  parser.on('closetag', () => {
    open.pop();
    lastTagAt = parser.position;
  });

  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let characters = 0;
  for await (const chunk of xml) {
    decoder ??= new TextDecoder(detectEncoding(chunk));
    const text = decoder.decode(chunk, { stream: true });
    parser.write(text);
    characters += text.length;
    if ((open.at(-1)?.held ?? 0) + characters - lastTagAt > MAX_BUFFERED_CHARACTERS) throw new DocumentTooLargeError();
  }
  parser.close();
}
