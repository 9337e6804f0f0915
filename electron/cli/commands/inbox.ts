import type { Command } from 'commander';
import { Failure } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { HOOK_DISCLOSURE, type HookStatus, isHookFailing } from '../../protocol/hook.ts';
import { INBOX_GROUP_LABELS, type InboxItem } from '../../protocol/inbox.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { call } from '../connection.ts';
import { indent, print, printNote } from '../output.ts';

function formatTime(at: number): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });
}

function formatItem({ id, title, folders, at, summary, detail, next }: InboxItem): string[] {
  const place = folders.length > 0 ? `${folders.join(', ')}, ` : '';
  const lines = [summary, ...(detail ? [`| ${escapeLine(detail)}`] : []), `Next: ${next}`];
  return [escapeLine(`${id}  ${title || 'Untitled task'}  (${place}${formatTime(at)})`), ...indent(lines)];
}

async function printInbox(): Promise<void> {
  const items = await call('inbox/list', {});
  const sections = Object.entries(INBOX_GROUP_LABELS).flatMap(([group, label]) => {
    const lines = items.filter((item) => item.group === group).flatMap(formatItem);
    return lines.length > 0 ? [[`${label}:`, ...indent(lines)].join('\n')] : [];
  });
  print(items, sections.join('\n\n') || 'The inbox is empty.');
  if (isHookFailing(await call('hook/read', {})))
    printNote('\nYour hook failed when it last ran. See "guesthouse hook".');
}

/** A wrong id stops the command before anything is dismissed. */
async function checkDismissable(ids: readonly string[]): Promise<void> {
  const items = await call('inbox/list', {});
  for (const id of ids) {
    const named = items.filter((item) => [item.id, item.task, item.schedule].includes(id));
    if (!named[0])
      throw new Failure('not_found', `The inbox has nothing for ${id}. "guesthouse inbox" lists its items.`);
    if (named.every(({ group }) => group === 'waiting'))
      throw new Failure('usage', `${id} waits for your decision, and stays until you make it. See "${named[0].next}".`);
  }
}

function printHook(status: HookStatus): void {
  const { command, queued, lastSuccessAt, lastFailure } = status;
  const lines = [
    command === null ? 'There is no hook. Set one with "guesthouse hook set COMMAND".' : `The hook is: ${command}`,
    ...(queued > 0 ? [`${plural(queued, 'event is', 'events are')} queued for it.`] : []),
    ...(lastSuccessAt ? [`It last succeeded on ${formatTime(lastSuccessAt)}.`] : []),
    ...(lastFailure
      ? [
          `It last failed on ${formatTime(lastFailure.at)}, for "${escapeLine(lastFailure.about)}":`,
          ...indent(lastFailure.message.split('\n')),
        ]
      : []),
  ];
  print(status, lines);
}

export function addInboxCommands(program: Command): void {
  program
    .command('inbox')
    .description('list what waits for you, what did not finish and what finished')
    .action(printInbox)
    .command('dismiss [ids...]')
    .description('take items out of the inbox, by their ids or by those of their tasks or schedules')
    .option('--all', 'all that do not wait for a decision')
    .action(async (ids: string[], { all = false }) => {
      if (all === ids.length > 0) throw new Failure('usage', 'Give either ids or --all.');
      await checkDismissable(ids);
      const result = await call('inbox/dismiss', all ? {} : { ids });
      print(result, `Dismissed ${plural(result.dismissed.length, 'item')}.`);
    });

  const hook = program
    .command('hook')
    .description('show the command of yours that is run for whatever comes into the inbox')
    .action(async () => printHook(await call('hook/read', {})));

  hook
    .command('set <command>')
    .description('set that command: one quoted line for the shell, which gets each event as JSON on standard input')
    .action(async (command: string) => {
      printHook(await call('hook/set', { command }));
      printNote(`${HOOK_DISCLOSURE}\nTry it with "guesthouse hook test".`);
    });

  hook
    .command('test')
    .description('run it with a sample event')
    .action(async () => print(await call('hook/test', {}), 'The hook ran, and ended with status 0.'));

  hook
    .command('rm')
    .description('remove it')
    .action(async () => printHook(await call('hook/remove', {})));
}
