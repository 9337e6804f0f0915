import { type ReactElement, type ReactNode, useRef } from 'react';
import { useOverflow } from '../ui/useOverflow.ts';

/**
 * Holds what a card asks about. When the card is too tall for the window, only this part scrolls, so that its start is
 * in sight together with the card's warnings and buttons.
 */
export function CardSubject({ children }: { children: ReactNode }): ReactElement {
  const ref = useRef<HTMLDivElement>(null);
  const overflows = useOverflow(ref);
  return (
    <>
      {/* The keyboard can only scroll what it can focus. */}
      <div ref={ref} className="card-subject" tabIndex={overflows ? 0 : undefined}>
        <div className="stack">{children}</div>
      </div>
      {overflows && <p className="small warn">Scroll to see the rest of this request.</p>}
    </>
  );
}
