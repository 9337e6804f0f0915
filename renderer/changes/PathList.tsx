import type { ReactElement, ReactNode } from 'react';
import type { HeldPath } from '../../electron/protocol/changes.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { describeKind, type NamedChange } from './kinds.ts';

interface Props {
  paths: readonly HeldPath[];
  /** Renders a button beside a path. */
  control?(held: HeldPath): ReactNode;
}

/** Lists paths, each with a short note. */
export function PathList({ paths, control }: Props): ReactElement {
  return (
    <ShowMoreList items={paths} step={50}>
      {(shown) => (
        <ul className="plain-list path-list">
          {shown.map((held) => (
            <li key={held.path} className="row">
              <span className="grow">
                <UntrustedLine text={held.path} /> <span className="small muted">{escapeHidden(held.reason)}</span>
              </span>
              {control?.(held)}
            </li>
          ))}
        </ul>
      )}
    </ShowMoreList>
  );
}

/** Lists changes by their names, each with its kind. */
export function ChangedPaths({ changes }: { changes: readonly NamedChange[] }): ReactElement {
  return <PathList paths={changes.map((change) => ({ path: change.name, reason: describeKind(change) }))} />;
}
