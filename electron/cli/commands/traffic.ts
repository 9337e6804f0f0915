import type { Command } from 'commander';
import { formatBytes, plural } from '../../protocol/format.ts';
import { groupByEndpoint, HOST_ACCESS_LABELS, TRAFFIC_VERDICT_LABELS } from '../../protocol/gate.ts';
import { formatCommandLine } from '../../protocol/text/format-command-line.ts';
import { call } from '../connection.ts';
import { formatTable, print } from '../output.ts';

export function addTrafficCommand(program: Command): void {
  program
    .command('network <task>')
    .description('list the hosts that a task has tried to reach, with what holds for each now')
    .action(async (task: string) => {
      const traffic = await call('network/list', { task });
      const rows = groupByEndpoint(traffic).flatMap(({ host, port, route, now, past }) => [
        [`${host}:${port}${route && ` (route ${route})`}`, `${HOST_ACCESS_LABELS[now.state]}. ${now.reason}`],
        ...(now.allowingRule
          ? [
              [
                '  to allow it',
                formatCommandLine(
                  ['guesthouse', 'rules', 'add', 'allow', 'host', now.allowingRule, '--task', task, '--scope', 'task'],
                  process.platform,
                ),
              ],
            ]
          : []),
        ...past.map(({ verdict, connections, sent, received, reason }) => [
          `  ${plural(connections, 'connection')} ${TRAFFIC_VERDICT_LABELS[verdict]}`,
          reason ?? `${formatBytes(sent)} sent, ${formatBytes(received)} received`,
        ]),
      ]);
      print(traffic, formatTable(rows, 'It has tried to reach nothing.'));
    });
}
