import { type Command, InvalidArgumentError, Option } from 'commander';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { ServerChoice } from '../../../protocol/models.ts';
import { parseMoney } from '../../../protocol/money.ts';
import { describePrice, type Price } from '../../../protocol/prices.ts';
import { call } from '../../connection.ts';
import { print } from '../../output.ts';
import { parseModelId } from './model-id.ts';

/** Makes a parser of amounts fit for an option. A shell turns an unquoted "$10" into "0", so the error mentions that. */
export function toAmountParser<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(`${getErrorMessage(error)} Leave out a "$", which the shell may remove.`);
    }
  };
}

type PriceOptions = ServerChoice & Partial<Price> & { clear?: boolean };

function readPrice({ input, output, cacheRead, cacheWrite, clear }: PriceOptions): Price | null | undefined {
  if (clear) return null;
  if (input !== undefined && output !== undefined) return { input, output, cacheRead, cacheWrite };
  if ((input ?? output ?? cacheRead ?? cacheWrite) === undefined) return undefined;
  throw new Failure('usage', 'A price needs both --input and --output.');
}

export function addPriceCommand(models: Command): void {
  const parseRate = toAmountParser(parseMoney);
  models
    .command('price <provider/name>')
    .description("show a model's price, or give your own, in US dollars for a million tokens")
    .option('--server <name>', 'on this stored server')
    .option('--url <address>', 'or at this address')
    .option('--input <dollars>', 'for tokens sent', parseRate)
    .option('--output <dollars>', 'for tokens written', parseRate)
    .option('--cache-read <dollars>', 'for tokens read from the cache, if not as --input', parseRate)
    .option('--cache-write <dollars>', 'for tokens put in the cache, if not as --input', parseRate)
    .addOption(new Option('--clear', 'forget your own price').conflicts(['input', 'output', 'cacheRead', 'cacheWrite']))
    .action(async (model: string, options: PriceOptions) => {
      const { server, url } = options;
      const found = await call('model/price', { ...parseModelId(model), server, url, price: readPrice(options) });
      print(found, [`${found.model}${found.url ? ` at ${found.url}` : ''}`, describePrice(found)]);
    });
}
