import type { ReactElement, ReactNode } from 'react';
import type { Held } from '../../electron/protocol/changes.ts';
import { visible } from '../../electron/protocol/visible.ts';
import { Capped } from '../kit/Capped.tsx';
import { Name } from '../kit/Exact.tsx';

interface Props {
  paths: readonly Held[];
  /** A button to put beside a path. */
  control?(held: Held): ReactNode;
}

/** Paths, each with a few words about it. */
export function PathList({ paths, control }: Props): ReactElement {
  return (
    <Capped items={paths} step={50}>
      {(shown) => (
        <ul className="plain-list path-list">
          {shown.map((held) => (
            <li key={held.path} className="row">
              <span className="grow">
                <Name text={held.path} /> <span className="small muted">{visible(held.reason)}</span>
              </span>
              {control?.(held)}
            </li>
          ))}
        </ul>
      )}
    </Capped>
  );
}
