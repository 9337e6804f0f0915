import type { ReactElement } from 'react';
import { describePrice } from '../../electron/protocol/prices.ts';
import { useOverview } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import type { ModelChoice } from './useModelChoice.ts';

/** Says what the model in the form costs. Its height is fixed, so that a late answer moves no button. */
export function PriceNote({ choice }: { choice: ModelChoice }): ReactElement {
  const { provider, name, url, knownUrl, server } = choice;
  const revision = useOverview(({ revisions }) => revisions.model);
  // The engine may ask a local server what it is, so an address that is still being typed is left alone.
  const isSettled = name.trim() !== '' && (server !== undefined || url === knownUrl);
  const place = server ? { server: server.name } : { url };
  const { data, error, stale } = useQuery('model/price', isSettled ? { provider, name, ...place } : null, revision);
  return <p className="price-note small muted">{isSettled && data && !stale && !error && describePrice(data)}</p>;
}
