import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import type { Command } from 'commander';
import { saveFileInParts } from '../../client/save-file.ts';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { formatBytes } from '../../protocol/format.ts';
import { FILE_PART_BYTES } from '../../protocol/task-files.ts';
import { resolveDestination } from '../arguments.ts';
import { call } from '../connection.ts';
import { print, printTable } from '../output.ts';

export async function checkAttachments(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    await access(path, constants.R_OK).catch((error) => {
      throw new Failure('usage', `${path} cannot be attached: ${getErrorMessage(error)}`);
    });
    if (!(await stat(path)).isFile()) throw new Failure('usage', `${path} is not a file. Use --folder for a folder.`);
  }
}

/** Uploads the files, and returns the ids to send with a message. */
export async function uploadAttachments(task: string, paths: readonly string[]): Promise<string[]> {
  await checkAttachments(paths);
  const ids: string[] = [];
  for (const path of paths) {
    const { id } = await call('file/create', { task, name: basename(path), size: (await stat(path)).size });
    for await (const part of createReadStream(path, { highWaterMark: FILE_PART_BYTES }))
      await call('file/write', { task, id, data: part.toString('base64') });
    ids.push(id);
  }
  return ids;
}

export function addTaskFileCommands(program: Command): void {
  program
    .command('files <task>')
    .description('list the attachments of a task, and the files that its agent has offered')
    .action(async (task: string) => {
      const files = await call('file/list', { task });
      printTable(files, 'No files.', (file) => [file.id, `from the ${file.from}`, formatBytes(file.size), file.name]);
    });

  program
    .command('take <task> <file> <destination>')
    .description('save one of those, by its id or its name, as a new file')
    .action(async (task: string, wanted: string, destination: string) => {
      const found = (await call('file/list', { task })).findLast(({ id, name }) => id === wanted || name === wanted);
      if (!found) throw new Failure('not_found', `This task has no file "${wanted}". "guesthouse files" lists them.`);
      const file = await resolveDestination(destination, found.name);
      await saveFileInParts((offset) => call('file/read', { task, id: found.id, offset }), found.name, file);
      await call('file/saved', { task, id: found.id });
      print({ file }, `Saved ${file}.`);
    });
}
