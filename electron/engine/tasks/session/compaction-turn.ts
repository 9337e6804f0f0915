import type { ModelTurn } from '../../agent/runner.ts';
import type { Applier } from '../changes/applier.ts';
import type { Services } from '../services.ts';
import type { TurnEnding } from './turn-ending.ts';

/** Runs a turn whose only message is /compact. It starts no sandbox, and applies nothing in any mode. */
export async function runCompactionTurn(
  { agent, gate }: Pick<Services, 'agent' | 'gate'>,
  applier: Pick<Applier, 'offerWithoutApplying'>,
  turn: ModelTurn,
  signal: AbortSignal,
): Promise<TurnEnding> {
  const hadOffer = gate.actions.listOpen(turn.task).some(({ kind }) => kind === 'apply');
  await agent.compact(turn, signal);
  // An offer that becomes outdated during a turn is only withdrawn, and the turn has to make the next.
  if (hadOffer) await applier.offerWithoutApplying({ collect: false });
  return { kind: 'complete' };
}
