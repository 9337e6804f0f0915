import './actions.css';
import type { ReactElement } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { CodeBox } from '../ui/CodeBox.tsx';

/** Lists every key with its complete value. Strings are shown as they are, without JSON escapes. */
export function KeyValueList({ values }: { values: Record<string, unknown> }): ReactElement {
  return (
    <dl className="fields">
      {Object.entries(values).map(([key, value]) => (
        <div key={key}>
          <dt className="exact">{escapeLine(key)}</dt>
          <dd>
            <CodeBox
              label={escapeLine(key)}
              text={typeof value === 'string' ? value : JSON.stringify(value, null, 2)}
            />
          </dd>
        </div>
      ))}
    </dl>
  );
}
