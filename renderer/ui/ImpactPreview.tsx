import type { ReactElement } from 'react';
import { type ImpactPreview, parseImpactPreview } from '../../electron/protocol/maintenance.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Callout } from './Callout.tsx';

/** Shows an impact preview, which says what an operation would do, as lists under headings. */
export function ImpactPreviewLists({ outlook }: { outlook: ImpactPreview }): ReactElement {
  return (
    <>
      {outlook.map(({ heading, items }, at) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two tasks of one name have the same heading
        <section key={at} className="outlook stack" aria-label={escapeLine(heading)}>
          <strong>{escapeLine(heading)}</strong>
          <ul>
            {items.map((item) => (
              <li key={item}>{escapeLine(item)}</li>
            ))}
          </ul>
        </section>
      ))}
    </>
  );
}

/** Matches the last sentence of a heading that has several. It says what becomes of the work, and is shown last. */
const LAST_SENTENCE = /\. ([^.]+)$/;

/** Shows the work that would be lost. `message` is the message of the error `changes_would_be_lost`. */
export function LossWarning({ message }: { message: string }): ReactElement {
  const outlook = parseImpactPreview(message);
  const fates = new Set(outlook.flatMap(({ heading }) => LAST_SENTENCE.exec(heading)?.[1] ?? []));
  return (
    <Callout tone="warn">
      <div className="stack" role="alert">
        <ImpactPreviewLists
          outlook={outlook.map(({ heading, items }) => ({ heading: heading.replace(LAST_SENTENCE, ''), items }))}
        />
        {[...fates].map((fate) => (
          <p key={fate}>{escapeLine(fate)}.</p>
        ))}
      </div>
    </Callout>
  );
}
