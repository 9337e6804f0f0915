import { lstat, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readServers } from './file.ts';

const PLACES = ['.mcp.json', '.cursor/mcp.json', '.vscode/mcp.json'];
const LARGEST = 256 * 1024;

export interface Found {
  path: string;
  text: string;
  names: string[];
}

/**
 * Finds the MCP config files in a real folder that name servers not in `known`. These are offered, never added unasked.
 */
export async function findServers(folder: string, known: readonly string[]): Promise<Found[]> {
  const read = async (path: string): Promise<Found[]> => {
    const stats = await lstat(path);
    if (!stats.isFile() || stats.size > LARGEST) return [];
    const text = await readFile(path, 'utf8');
    const names = readServers(text).flatMap(({ name, problem }) => (problem || known.includes(name) ? [] : [name]));
    return names.length > 0 ? [{ path, text, names }] : [];
  };
  return (await Promise.all(PLACES.map((place) => read(join(folder, place)).catch(() => [])))).flat();
}
