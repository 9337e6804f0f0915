import { lstat, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseMcpConfig } from './config-file.ts';

const CONFIG_PATHS = ['.mcp.json', '.cursor/mcp.json', '.vscode/mcp.json'];
const MAX_FILE_BYTES = 256 * 1024;

export interface FoundConfig {
  path: string;
  text: string;
  names: string[];
}

/**
 * Finds the MCP config files in a real folder that name servers not in `known`. These are offered, never added unasked.
 */
export async function findMcpConfigs(folder: string, known: readonly string[]): Promise<FoundConfig[]> {
  const read = async (path: string): Promise<FoundConfig[]> => {
    const stats = await lstat(path);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) return [];
    const text = await readFile(path, 'utf8');
    const names = parseMcpConfig(text).flatMap(({ name, problem }) => (problem || known.includes(name) ? [] : [name]));
    return names.length > 0 ? [{ path, text, names }] : [];
  };
  return (await Promise.all(CONFIG_PATHS.map((place) => read(join(folder, place)).catch(() => [])))).flat();
}
