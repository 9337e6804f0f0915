import type { Command } from 'commander';
import { formatBytes, plural } from '../protocol/format.ts';
import { ACCESS_WORDS, byEndpoint, PAST_WORDS } from '../protocol/gate.ts';
import { call } from './connection.ts';
import { print, table } from './output.ts';

export function addTrafficCommand(program: Command): void {
  program
    .command('network <task>')
    .description('list the hosts that a task has tried to reach, with what holds for each now')
    .action(async (task: string) => {
      const traffic = await call('network/list', { task });
      const rows = byEndpoint(traffic).flatMap(({ host, port, route, now, past }) => [
        [`${host}:${port}${route && ` (route ${route})`}`, `${ACCESS_WORDS[now.state]}. ${now.reason}`],
        ...past.map(({ verdict, connections, sent, received, reason }) => [
          `  ${plural(connections, 'connection')} ${PAST_WORDS[verdict]}`,
          reason ?? `${formatBytes(sent)} sent, ${formatBytes(received)} received`,
        ]),
      ]);
      print(traffic, table(rows, 'It has tried to reach nothing.'));
    });
}
