import type { ReactElement } from 'react';
import type { Held } from '../../electron/protocol/changes.ts';
import { visible } from '../../electron/protocol/visible.ts';
import { Capped } from '../kit/Capped.tsx';
import { Name } from '../kit/Exact.tsx';

/** Paths, each with a few words about it. */
export function PathList({ paths }: { paths: readonly Held[] }): ReactElement {
  return (
    <Capped items={paths} step={50}>
      {(shown) => (
        <ul className="plain-list path-list">
          {shown.map(({ path, reason }) => (
            <li key={path}>
              <Name text={path} /> <span className="small muted">{visible(reason)}</span>
            </li>
          ))}
        </ul>
      )}
    </Capped>
  );
}
