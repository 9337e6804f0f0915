import { type ReactElement, type ReactNode, useState } from 'react';
import { Button } from './Button.tsx';

interface Props<T> {
  items: readonly T[];
  /** How many items are rendered at first, and how many each "Show more" adds. */
  step: number;
  children(shown: readonly T[]): ReactNode;
}

export function ShowMoreList<T>({ items, step, children }: Props<T>): ReactElement {
  const [limit, setLimit] = useState(step);
  return (
    <>
      {children(items.slice(0, limit))}
      {items.length > limit && (
        <Button variant="quiet" onClick={() => setLimit(limit + step)}>
          Show more ({(items.length - limit).toLocaleString('en')} left)
        </Button>
      )}
    </>
  );
}
