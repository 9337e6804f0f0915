import { existsSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { app, type BrowserWindow, dialog, shell } from 'electron';
import { getDataFolder } from '../client/app-folders.ts';
import { saveChangedFile } from '../client/save-file.ts';
import { findOpenableExtension, type SaveOutcome } from '../protocol/desktop/bridge.ts';
import { getErrorMessage } from '../protocol/failure.ts';
import { requireRunningEngine } from './engine.ts';
import { findUnsafeContent, sanitizeFileName, toSafeDocumentName } from './safe-documents.ts';

/** The size is limited because a document is read into memory to be checked. */
const MAX_OPENED_BYTES = 256 * 1024 * 1024;

function openedFolder(): string {
  return join(getDataFolder(), 'opened');
}

function requireString(value: unknown): string {
  if (typeof value !== 'string') throw new Error('A task and a result are named by text.');
  return value;
}

function notOpenedError(why: string): Error {
  return new Error(`This file was not opened: ${why}. You can still save a copy.`);
}

async function writeResult(task: string, name: string, path: string): Promise<void> {
  const engine = await requireRunningEngine();
  await saveChangedFile(engine.peer, task, name, path).finally(engine.close);
}

/**
 * Deletes the temporary copies of opened results. A copy that a program still holds open stays until a later launch.
 */
export async function clearOpenedResults(): Promise<void> {
  await rm(openedFolder(), { recursive: true, force: true }).catch(() => {});
}

export async function saveResultAs(window: BrowserWindow, task: unknown, name: unknown): Promise<SaveOutcome | null> {
  try {
    const { canceled, filePath: path } = await dialog.showSaveDialog(window, {
      title: 'Save a copy under a new name',
      defaultPath: join(app.getPath('downloads'), sanitizeFileName(requireString(name))),
      properties: ['createDirectory'],
    });
    if (canceled || !path) return null;
    // The system's dialog has just offered to replace the file, so the message must explain why that did not happen.
    if (existsSync(path)) {
      return { problem: `Nothing was saved: ${path} exists, and saving never replaces a file. Choose another name.` };
    }
    await writeResult(requireString(task), requireString(name), path);
    return { path };
  } catch (error) {
    return { problem: getErrorMessage(error) };
  }
}

export async function openResult(task: unknown, name: unknown): Promise<SaveOutcome> {
  let folder: string | undefined;
  try {
    const type = findOpenableExtension(requireString(name));
    if (!type) throw notOpenedError('only documents and pictures are, since other types can run code');
    await mkdir(openedFolder(), { recursive: true, mode: 0o700 });
    folder = await mkdtemp(join(openedFolder(), 'result-'));
    const path = join(folder, toSafeDocumentName(requireString(name), type));
    await writeResult(requireString(task), requireString(name), path);
    if ((await stat(path)).size > MAX_OPENED_BYTES) throw notOpenedError('it is too large');
    const disguise = findUnsafeContent(await readFile(path), type);
    if (disguise) throw notOpenedError(disguise);
    // The copy is read-only, so that nobody saves their own work into a folder that the next launch clears.
    await chmod(path, 0o400);
    const failure = await shell.openPath(path);
    if (failure) throw notOpenedError(failure.replace(/[.\s]+$/, ''));
    return { path };
  } catch (error) {
    if (folder) await rm(folder, { recursive: true, force: true, maxRetries: 4 }).catch(() => {});
    return { problem: getErrorMessage(error) };
  }
}
