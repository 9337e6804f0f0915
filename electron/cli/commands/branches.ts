import type { Command } from 'commander';
import { plural } from '../../protocol/format.ts';
import type { CommitList, Repository } from '../../protocol/git.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { call } from '../connection.ts';
import { print, printNote } from '../output.ts';

function formatCommitList(folder: string, { submodule, branch, checkedOut, commits, more }: CommitList): string[] {
  const place = submodule ? `${folder}/${submodule}` : folder;
  return [
    escapeLine(`${place}, on ${branch ?? 'a detached HEAD'}${checkedOut ? '' : ' (not checked out)'}:`),
    ...commits.flatMap(({ id, message, files, delivered }) => {
      const [subject = '', ...body] = message.split('\n').map(escapeLine);
      const facts = `${plural(files, 'file')}${delivered ? ', on the branch' : ''}`;
      return [
        `  ${id.slice(0, 8)}  ${subject} (${facts})`,
        ...body.filter(Boolean).map((line) => `            ${line}`),
      ];
    }),
    ...(more > 0 ? [`  and ${more} more`] : []),
  ];
}

function formatRepository({ folder, lists, branch }: Repository): string[] {
  const state = branch?.upToDate ? 'holds all the work' : 'lacks the latest work';
  return [
    ...lists.flatMap((list) => formatCommitList(folder, list)),
    ...(branch ? [escapeLine(`The branch ${branch.name} in ${folder} ${state}.`)] : []),
  ];
}

export function addBranchCommands(program: Command): void {
  program
    .command('commits <task>')
    .description('list the commits that the task has made')
    .action(async (task: string) => {
      const { repositories } = await call('changes/list', { task, refresh: true });
      for (const { problem } of repositories) if (problem) printNote(problem);
      print(repositories, repositories.flatMap(formatRepository).join('\n') || 'No commits.');
    });

  program
    .command('branch <task> [name]')
    .description("take the task's work as a branch of the real repository, or move that branch forward")
    .option('--folder <name>', 'which folder, when several are repositories')
    .option('--from <branch>', 'a branch in the sandbox, in place of what is checked out there')
    .action(async (task: string, name: string | undefined, options: { folder?: string; from?: string }) => {
      const result = await call('changes/branch', { task, name, ...options });
      for (const note of result.notes) printNote(note);
      print(result, result.branch);
    });

  program
    .command('push <task>')
    .description("push the task's branch with your own git, and print the page for a pull request")
    .option('--folder <name>', 'which folder, when several have a branch')
    .option('--remote <name>', 'the remote, in place of the usual one')
    .action(async (task: string, { folder, remote }: { folder?: string; remote?: string }) => {
      const result = await call('branch/push', { task, folder, remote });
      const page = result.url ? `\nOpen a pull request: ${result.url}` : '';
      print(result, `Pushed ${result.branch} to ${result.remote}.${page}`);
    });
}
