import { posix } from 'node:path';
import { unescape as unescapeUrl } from 'node:querystring';
import { type Archive, DocumentTooLargeError } from './archive.ts';
import { visitElements, type XmlElement } from './elements.ts';

const MAX_RELATIONSHIP_BYTES = 16 * 1024 * 1024;

/** A part of these kinds is shown only if the part that links to it also uses the relationship's id. */
const USED_BY_ID = new Set(
  'worksheet chartsheet slide drawing vmlDrawing table image chart chartEx header footer oleObject package'.split(' '),
);
/** Parts of these kinds may be XML in a vocabulary other than Office's, so they are not parsed. */
const OPAQUE = new Set(['customXml', 'image']);

/** The first matching pattern gives the kind of an OpenDocument entry. Entries of the kind null are ignored. */
const OPEN_DOCUMENT_KINDS: [RegExp, string | null][] = [
  [/^(thumbnails|configurations2|objectreplacements)\/|^(mimetype|layout-cache)$/, null],
  [/(^|\/)(settings\.xml|manifest\.(xml|rdf)|script-l[bc]\.xml)$|\/meta\.xml$/, null],
  [/(^|\/)(content|styles|meta)\.xml$/, 'officeDocument'],
  [/(^|\/)pictures\//, 'image'],
  [/^media\//, 'media'],
  [/^fonts\//, 'font'],
  [/^(basic|scripts)\//, 'script'],
  [/^meta-inf\/.*signatures\.xml$/, 'signature'],
  [/^/, 'unknown'],
];

export interface Part {
  name: string;
  kind: string;
}

interface Relationship extends Part {
  id: string;
}

type Visit = (element: XmlElement) => void;

function resolveTarget(archive: Archive, source: string, target: string): string {
  const name = posix.resolve('/', posix.dirname(source), target.replaceAll('\\', '/')).slice(1).toLowerCase();
  return archive.has(name) ? name : unescapeUrl(name).toLowerCase();
}

function getRelationshipsPath(part: string): string {
  return posix.join(posix.dirname(part), '_rels', `${posix.basename(part)}.rels`);
}

/** Reads a part's relationships to other parts that exist. The part '' is the package itself. */
async function readRelationships(archive: Archive, source: string): Promise<Relationship[]> {
  const links: Relationship[] = [];
  if (!archive.has(getRelationshipsPath(source))) return links;
  await visitElements(archive.read(getRelationshipsPath(source)), ({ attributes }) => {
    const { Id: id = '', Type: type, Target: target, TargetMode: mode } = attributes;
    if (!type || !target || mode === 'External') return;
    const name = resolveTarget(archive, source, target);
    if (archive.has(name)) links.push({ id, name, kind: posix.basename(type) });
  });
  return links;
}

/** Visits a part's elements, and returns its relationships that are in use. */
async function readPart(archive: Archive, { name, kind }: Part, visit: Visit): Promise<Relationship[]> {
  const links = await readRelationships(archive, name);
  // Excel's legacy drawings (.vml) are often not well formed, so they are not read.
  if (!name.endsWith('.xml') || OPAQUE.has(kind)) return links;
  const unused = new Set(links.filter((link) => USED_BY_ID.has(link.kind)).map(({ id }) => id));
  await visitElements(archive.read(name), (element) => {
    visit(element);
    if (unused.size === 0) return;
    for (const key in element.attributes) if (key.includes(':')) unused.delete(element.attributes[key] ?? '');
  });
  return links.filter(({ id }) => !unused.has(id));
}

/**
 * Follows relationships as Office does, so file names do not matter and a part that nothing links to does not count.
 */
async function walkOfficeOpenXml(archive: Archive, visit: Visit): Promise<Part[]> {
  const relationships = archive.names().filter((name) => name.endsWith('.rels'));
  if (relationships.reduce((sum, name) => sum + archive.getSize(name), 0) > MAX_RELATIONSHIP_BYTES)
    throw new DocumentTooLargeError();
  await visitElements(archive.read('[content_types].xml'), visit);
  const first = await readRelationships(archive, '');
  if (!first.some(({ kind }) => kind === 'officeDocument')) throw new Error('There is no main part.');

  let needsStrings = false;
  const found = new Map<string, Part>(first.map((link) => [link.name, link]));
  // The loop also reaches the parts that it adds to the map.
  for (const part of found.values()) {
    const links = await readPart(archive, part, (element) => {
      needsStrings ||= element.name === 'c' && element.attributes.t === 's';
      visit(element);
    });
    for (const link of links) if (!found.has(link.name)) found.set(link.name, link);
  }
  const parts = [...found.values()];
  if (needsStrings && !parts.some(({ kind }) => kind === 'sharedStrings')) throw new Error('The cells have no text.');
  return parts;
}

async function walkOpenDocument(archive: Archive, visit: Visit): Promise<Part[]> {
  const parts = archive.names().flatMap((name) => {
    const kind = OPEN_DOCUMENT_KINDS.find(([pattern]) => pattern.test(name))?.[1];
    return kind ? { name, kind } : [];
  });
  for (const { name, kind } of parts) if (kind === 'officeDocument') await visitElements(archive.read(name), visit);
  return parts;
}

/** Visits the elements of a document of either format, and lists its parts. Throws if the document is incomplete. */
export function walkDocument(archive: Archive, visit: Visit): Promise<Part[]> {
  const isOpenDocument = archive.has('content.xml') && !archive.has('_rels/.rels');
  return isOpenDocument ? walkOpenDocument(archive, visit) : walkOfficeOpenXml(archive, visit);
}
