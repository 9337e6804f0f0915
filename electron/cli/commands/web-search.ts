import { Argument, type Command } from 'commander';
import { describeSearchService, SEARCH_KINDS, SearchKind } from '../../protocol/search-services.ts';
import type { SearchSettings } from '../../protocol/web-search.ts';
import { call } from '../connection.ts';
import { print } from '../output.ts';
import { readKey } from '../terminal/prompts.ts';

function printSettings({ service }: SearchSettings): void {
  print(
    { service },
    service
      ? `Searches go to ${describeSearchService(service)}.`
      : 'No search service is set up. Choose one with "guesthouse web-search use".',
  );
}

export function addWebSearchCommands(program: Command): void {
  const command = program
    .command('web-search')
    .description("show or choose the service for the agent's web searches")
    .action(async () => printSettings(await call('search/read', {})));

  command
    .command('use')
    .description('try a service with one search, and save it. Its key is read from standard input')
    .addArgument(new Argument('<service>').choices(SearchKind.options))
    .option('--url <address>', 'the address of your SearXNG, or of a gateway to the service')
    .action(async (kind: SearchKind, { url }: { url?: string }) => {
      const key = SEARCH_KINDS[kind].needsKey ? await readKey() : undefined;
      printSettings(await call('search/save', { kind, url, key }));
    });

  command
    .command('off')
    .description('forget the service and its key')
    .action(async () => printSettings(await call('search/remove', {})));
}
