import type { ReactElement } from 'react';

export function Bullets({ items, muted }: { items: readonly string[]; muted?: boolean }): ReactElement {
  return (
    <ul className={muted ? 'bullets muted' : 'bullets'}>
      {items.map((item) => (
        <li key={item}>{item}</li>
      ))}
    </ul>
  );
}
