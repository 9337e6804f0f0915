import type { ReactElement } from 'react';
import { type Outlook, outlookIn } from '../../electron/protocol/upkeep.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { Callout } from './Callout.tsx';

/** What a step would do, as lists under their headings. */
export function OutlookLists({ outlook }: { outlook: Outlook }): ReactElement {
  return (
    <>
      {outlook.map(({ heading, items }, at) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two tasks of one name have the same heading
        <section key={at} className="outlook stack" aria-label={visibleLine(heading)}>
          <strong>{visibleLine(heading)}</strong>
          <ul>
            {items.map((item) => (
              <li key={item}>{visibleLine(item)}</li>
            ))}
          </ul>
        </section>
      ))}
    </>
  );
}

/** `message` is that of the failure `changes_would_be_lost`. */
export function Losses({ message }: { message: string }): ReactElement {
  return (
    <Callout tone="warn">
      <div className="stack" role="alert">
        <OutlookLists outlook={outlookIn(message)} />
      </div>
    </Callout>
  );
}
